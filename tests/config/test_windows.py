from datetime import UTC

import pytest

from hitparade.config.windows import Calendar, Rolling, Seasons, Window
from hitparade.core.clock import HOUR, MINUTE, parse_instant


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
