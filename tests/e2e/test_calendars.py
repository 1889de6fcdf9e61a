"""Weeks from any day, quarters and years, through both layers."""

import pytest

from support.site import NOON, sale

DAY = 86_400
MIDNIGHT = NOON - DAY // 2  # It starts a year and a quarter, on a Wednesday.
CALENDARS = """
fields: {amount: integer}
gates: off
windows:
  monday: {calendar: week}
  friday: {calendar: week, starts: friday}
  quarter: {calendar: quarter}
  year: {calendar: year}
charts: {sales: {sum: amount}}
"""


@pytest.mark.slow
def test_each_window_has_its_own_start_and_a_year_gets_its_final_board(site):
    site.define(CALENDARS)
    site.load([sale(days, "a", 2**n, MIDNIGHT - days * DAY) for n, days in enumerate([1, 4, 30, 200, 400])])
    site.hourly(MIDNIGHT - 3600)
    windows = ("monday", "friday", "quarter", "year")
    assert [site.scores(window)["a"] for window in windows] == [1, 3, 7, 15]
    site.send([sale("new", "a", 32, MIDNIGHT)])
    site.stream(NOON)
    assert [site.scores(window)["a"] for window in windows] == [33, 35, 32, 32]
    site.hourly(NOON)
    assert site.snapshot(MIDNIGHT, "score", "is_final", window="year") == [(15, True)]
    assert site.snapshot(MIDNIGHT, "score", "is_final", window="quarter") == [(7, True)]
