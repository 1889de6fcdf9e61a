"""Positions some number of events back, in logs whose files are laid out by hand."""

from datetime import UTC, datetime, timedelta

from hitparade.core.clock import HOUR, to_instant
from hitparade.lake.arrivals import (
    earlier_mark,
    events_ahead_of,
    events_between,
    events_dated,
    forgotten_up_to,
    positions_back,
    remembered_from,
    stretches,
)
from hitparade.schemas.marks import Mark
from support.site import SHOP

TIME = datetime(2025, 1, 1, tzinfo=UTC)


def lake_with(site, *files):
    """Each file is the positions of its events, which came that many hours after `TIME`."""
    lake = site.lake
    for positions in files:
        event = {"event_id": "e", "item_id": "a", "log_source": "s", "log_sequence": 0, "log_offset": 0}
        times = (dict.fromkeys(("ts", "arrived_at"), TIME + timedelta(hours=p)) for p in positions)
        rows = [event | own | {"log_position": p} for p, own in zip(positions, times, strict=True)]
        lake.add_rows("events", rows)
    return lake


def test_an_empty_log_is_remembered_from_its_start(offline):
    lake = offline.lake
    assert (positions_back(lake, 5, [1, 2]), forgotten_up_to(lake, 5)) == ([0, 0], 0)
    assert remembered_from(lake, None) == 0


def test_it_goes_back_by_whole_appends_and_leaves_out_later_ones(offline):
    lake = lake_with(offline, [1, 1], [2], [2, 2], [4], [5] * 9)
    assert positions_back(lake, 4, [0, 1, 2, 4, 5, 6, 7]) == [4, 4, 2, 2, 1, 1, 0]
    assert positions_back(lake, 3, [3, 4]) == [2, 1]


def test_merged_appends_never_make_it_stop_short(offline):
    files = [1, 1, 2], [3, 5, 5], [4, 4, 6], [7, 8, 9, 9, 9]
    lake = lake_with(offline, *files)
    positions = [position for file in files for position in file]
    for end in range(1, 10):
        for count, start in enumerate(positions_back(lake, end, range(1, 16)), start=1):
            assert start == 0 or sum(start <= position <= end for position in positions) >= count
    assert positions_back(lake, 9, [5, 6, 9, 12]) == [7, 4, 3, 1]
    assert positions_back(lake, 8, [1]) == [4]


def test_stretches_end_with_whole_appends_and_the_last_at_the_end(offline):
    lake = lake_with(offline, [1, 1], [2], [2, 2], [3], [4] * 9, [5, 6], [8])
    assert stretches(lake, 1, 7, 4) == [(3, 4), (4, 9), (7, 2)]
    assert stretches(lake, 6, 7, 4) == [(7, 0)]


def test_the_statistics_bound_the_events_and_the_arrivals_at_a_position(offline):
    lake = lake_with(offline, [1, 1], [2], [3, 4, 4], [6])
    start = to_instant(TIME)
    assert [events_between(lake, after, 5) for after in (0, 2, 3, 4)] == [6, 3, 3, 0]
    assert [events_ahead_of(lake, Mark(start + hours * HOUR, 4, 0)) for hours in (1, 2, 3, 5)] == [6, 4, 3, 0]
    assert events_dated(lake, start + 2 * HOUR, start + 5 * HOUR) == 4
    marks = [earlier_mark(lake, Mark(7, 6, start + 6 * HOUR), position) for position in (1, 3, 6)]
    assert [mark.last_arrival - start for mark in marks] == [HOUR + 1000, 4 * HOUR + 1000, 6 * HOUR]


def test_a_batch_run_looks_a_quarter_further_back_than_the_setting(offline):
    offline.define(SHOP + "stream: {dedupe_events: 4}")
    lake = lake_with(offline, *([position] for position in range(1, 8)))
    assert [remembered_from(lake, Mark(0, position, 0)) for position in (4, 5, 7)] == [0, 1, 3]
    assert [forgotten_up_to(lake, position) for position in (4, 5, 7)] == [0, 1, 3]


def test_all_of_a_merged_file_may_be_forgotten_if_any_of_it_may(offline):
    offline.define(SHOP + "stream: {dedupe_events: 2}")
    lake = lake_with(offline, [1, 2, 3], [4])
    assert (forgotten_up_to(lake, 4), forgotten_up_to(lake, 2)) == (3, 2)
