import pytest

from support.site import NOON, iso, sale

MIDNIGHT = NOON + 12 * 3600
DAILY = """
fields: {shelf: label, amount: integer}
windows: {day: {calendar: day}}
charts: {sales: {sum: amount, where: shelf = 'top', limits: [{per: [user_id], every: 1h}]}}
"""


@pytest.mark.slow
def test_a_closed_day_is_restated_under_what_it_closed_with(site):
    def final():
        return site.snapshot(MIDNIGHT, "item_id", "score", window="day")

    site.define(DAILY)
    site.run("catalog", "load", site.file("item_id,shelf\na,top\nb,top\n"))
    site.load([sale(1, "a", 9), sale(2, "b", 4, user_id="u"), sale(3, "c", 1)])
    site.hourly(MIDNIGHT)
    assert final() == [("a", 9), ("b", 4)]

    site.run("catalog", "load", site.file("item_id,shelf\na,low\nc,top\n"))
    site.define(DAILY.replace("sum: amount", "sum: 10 * amount"))
    site.load([sale(4, "b", 1), sale(5, "b", 7, NOON - 30, user_id="u")])
    site.nightly(MIDNIGHT + 3600, "--only", "audit")
    assert final() == [("a", 9), ("b", 5)]

    site.load([sale(6, "b", 1)])
    assert "--redefine-finals" in site.hourly(MIDNIGHT).err
    assert final() == [("a", 9), ("b", 6)]

    site.run("batch", "hourly", "--as-of", iso(MIDNIGHT), "--redefine-finals")
    assert final() == [("b", 60), ("c", 10)]
