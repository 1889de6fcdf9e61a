import pytest

from hitparade.batch.changes import LogChange
from hitparade.batch.closings import due_periods
from hitparade.batch.job import Job
from hitparade.core.clock import DAY, HOUR, SECOND
from hitparade.lake.runs import Run
from hitparade.schemas.marks import Mark
from support.site import NOON

START = NOON * SECOND - 12 * HOUR


@pytest.fixture
def due(offline):
    def days(window, runs, as_of, changes=()):
        offline.define(f"windows: {{w: {window}}}\ncharts: {{n: {{sum: 1}}}}")
        own = offline.deployment.definition
        runs = [
            Run(n, Mark(START + int(day * DAY), n, 0), definition or own, 0)
            for n, (day, definition) in enumerate(runs, 1)
        ]
        changes = [LogChange(START + int(day * DAY), 99) for day in changes]
        periods = due_periods(Job(None, offline.lake, print), runs, START + int(as_of * DAY), changes)
        return [(period.end - START) / DAY for period in periods]

    return days


def test_every_period_in_a_gap_is_closed(due):
    assert due("{calendar: day}", [(0.5, None)], 3.5) == [1, 2, 3]
    assert due("{seasons: {a: 2025-01-02, b: 2025-01-03, c: 2025-01-04}}", [(0.5, None)], 9) == [2, 3]


def test_a_long_gap_closes_its_latest_periods_and_names_the_backfill(due, capsys):
    assert due("{calendar: day}", [(0.5, None)], 16.5) == list(range(3, 17))
    assert "--from 2025-01-02T00:00:00Z --to 2025-01-03T00:00:00Z --every day" in capsys.readouterr().err


def test_changes_restate_only_the_periods_of_this_definition(due):
    runs = [(0.5, "earlier"), (2, "earlier"), (3, None), (3.5, None)]
    assert due("{calendar: day}", runs, 3.6, changes=[0.2, 1.2, 2.2]) == [3]
