from datetime import UTC

import pytest

from hitparade.config.loader import parse_deployment
from hitparade.config.periods import kept_periods
from hitparade.core.clock import format_instant, parse_instant
from hitparade.core.errors import InputError


def deployment(window, chart="{max: 1, every_item: {keep_past: 2w}}", more=""):
    return parse_deployment(
        f"name: a\ntimezone: Europe/Berlin\nwindows: {{w: {window}}}\ncharts: {{c: {chart}}}\n{more}"
    )


def kept(window, time):
    periods = kept_periods(deployment(window), parse_instant(time, UTC))
    return [(p.name, format_instant(p.start), p.end and format_instant(p.end)) for p in periods]


SEASONS = "{seasons: {beta: 2025-03-01, launch: 2025-03-10}, every: 2w}"


def test_seasons_recur_at_the_same_local_time_and_stay_for_a_while_after_their_end():
    assert kept(SEASONS, "2025-04-06T22:00:01") == [
        ("4", "2025-04-06T22:00:00Z", "2025-04-20T22:00:00Z"),
        ("3", "2025-03-23T23:00:00Z", "2025-04-06T22:00:00Z"),
        ("launch", "2025-03-09T23:00:00Z", "2025-03-23T23:00:00Z"),
    ]
    assert [name for name, *_ in kept(SEASONS, "2025-04-06T22:00:00")] == ["3", "launch"]
    assert [name for name, *_ in kept(SEASONS, "2025-04-06T23:00:01")] == ["4", "3"]
    assert [name for name, *_ in kept(SEASONS, "2025-03-02")] == ["beta"]
    assert kept(SEASONS, "2025-02-01") == []


def test_recurring_seasons_count_on_from_a_listed_number():
    seasons = "{seasons: {3: 2025-03-01, 4: 2025-03-10}, every: 2w}"
    assert [name for name, *_ in kept(seasons, "2025-04-06T22:00:01")] == ["6", "5", "4"]


def test_a_calendar_period_goes_by_its_first_day():
    assert [name for name, *_ in kept("{calendar: month}", "2025-06-10")] == ["2025-06-01", "2025-05-01"]


def test_keeping_every_item_changes_no_definition():
    assert deployment(SEASONS).definition == deployment(SEASONS, "{max: 1}").definition


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["{rolling: 1h, step: 5m}"], "scores change with no event"),
        (["{all_time: true}", "{mean: 1, every_item: true}"], "does not go with a mean"),
        (["{all_time: true}", "{sum: 1, sketch: true, every_item: true}"], "does not go with a sketch"),
        (["{seasons: {a: 2025-01-01}, every: 36h}"], "whole days or weeks"),
        (["{calendar: day, every: 1w}"], "does not apply"),
        (["{all_time: true}", "{sum: 1}", "unique: [ts]"], "string and label fields"),
    ],
)
def test_what_cannot_work_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        deployment(*arguments)
