from argparse import Namespace

import pytest

from hitparade.cli.options.ranges import read_range
from hitparade.core.clock import format_instant
from support.site import SHOP


@pytest.mark.parametrize(
    ("zone", "first", "last", "every", "expected"),
    [
        ("UTC", "2025-01-01T10:01", "2025-01-01T12:00", None, ["01T11:00", "01T12:00"]),
        ("Asia/Kathmandu", "2025-01-01T10:00", "2025-01-01T11:00", None, ["01T04:15", "01T05:15"]),
        ("Europe/Berlin", "2025-10-26T02:00", "2025-10-26T03:00", None, ["26T00:00", "26T01:00", "26T02:00"]),
        ("Europe/Berlin", "2025-10-26", "2025-10-27T09:00", "day", ["25T22:00", "26T23:00"]),
    ],
)
def test_a_range_follows_the_local_clock(offline, zone, first, last, every, expected):
    offline.define(f"timezone: {zone}{SHOP}")
    times = read_range(Namespace(first=first, last=last, every=every, as_of=None), offline.deployment)
    assert [format_instant(time)[8:16] for time in times] == expected


@pytest.mark.parametrize(
    ("words", "text"),
    [
        ("--from 2025-01-01", "give both --from and --to"),
        ("--from 2025-01-01 --to 2025-01-02 --as-of 2025-01-02", "or else --as-of"),
        ("--from 2025-01-02 --to 2025-01-01", "--to is before --from"),
        ("--from 2025-01-01 --to 2999-01-01", "is in the future"),
        ("--from 2020-01-01 --to 2025-01-01", "10,000 runs at most"),
        ("--from 2025-01-01T10:10 --to 2025-01-01T10:50", "no whole hour"),
        ("--from yesterday --to 2025-01-01", "--from: 'yesterday' is not an ISO 8601 time"),
    ],
)
def test_a_bad_range_is_refused_before_any_work(offline, words, text):
    result = offline.attempt("batch", "hourly", *words.split())
    assert (result.status, text in result.err) == (2, True)
    assert not offline.home.lake.exists()
