from datetime import UTC

import pytest

from hitparade.config.loader import parse_deployment
from hitparade.config.windows import Calendar, Rolling, Seasons, Window
from hitparade.core.clock import HOUR, MINUTE, parse_instant
from hitparade.core.errors import InputError


def at(text):
    return parse_instant(text, UTC)


@pytest.mark.parametrize(
    ("kind", "as_of", "start"),
    [
        (Rolling(HOUR, 5 * MINUTE), "2025-01-01T12:00", "2025-01-01T11:00"),
        (Rolling(HOUR, 5 * MINUTE), "2025-01-01T12:00:01", "2025-01-01T11:05"),
        (Calendar("day", "UTC"), "2025-01-02T00:00", "2025-01-01T00:00"),
        (Calendar("day", "America/New_York"), "2024-11-04T05:00", "2024-11-03T04:00"),
        (Calendar("day", "America/Santiago"), "2024-09-08T12:00", "2024-09-08T04:00"),  # no midnight that day
        (Calendar("week", "UTC"), "2025-03-02T23:00", "2025-02-24T00:00"),
        (Calendar("week", "UTC", "friday"), "2025-06-13T00:00", "2025-06-06T00:00"),
        (Calendar("week", "UTC", "friday"), "2025-06-13T00:01", "2025-06-13T00:00"),
        (Calendar("quarter", "Europe/London"), "2025-06-30T23:00", "2025-03-31T23:00"),
        (Calendar("year", "Asia/Kolkata"), "2024-12-31T18:31", "2024-12-31T18:30"),
        (Calendar("month", "Asia/Tokyo"), "2025-02-28T16:00", "2025-02-28T15:00"),
        (Seasons((at("2025-01-01"), at("2025-02-01"))), "2025-02-01", "2025-01-01"),
    ],
)
def test_where_a_window_starts(kind, as_of, start):
    assert kind.start(at(as_of)) == at(start)


def test_a_period_closes_only_at_its_end():
    day = Window("d", Calendar("day", "UTC"))
    season = Window("s", Seasons((at("2025-01-01"), at("2025-02-01"))))
    times = [at("2025-01-01"), at("2025-01-15T01:00"), at("2025-02-01")]
    assert [day.closes_at(time) for time in times] == [True, False, True]
    assert [season.closes_at(time) for time in times] == [False, False, True]


@pytest.mark.parametrize(("unit", "count"), [("week", 105), ("month", 24), ("quarter", 8), ("year", 2)])
def test_periods_follow_each_other_through_a_leap_year(unit, count):
    calendar = Calendar(unit, "America/Santiago", "sunday")
    starts = [calendar.start(at("2023-01-01T12:00"))]
    while (end := calendar.end(starts[-1])) < at("2025-01-01"):
        assert calendar.start(end) == starts[-1]
        starts.append(end)
    assert len(starts) == count


def test_only_a_week_chooses_its_first_day():
    with pytest.raises(InputError, match="only a week"):
        parse_deployment("name: a\nwindows: {m: {calendar: month, starts: friday}}\ncharts: {c: {sum: 1}}")
