"""Reads how far the event log and the batch runs have come."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from hitparade.core.clock import Instant
from hitparade.core.console import counted
from hitparade.health.differences import unexplained_differences
from hitparade.health.erasure import unfinished_erasure
from hitparade.health.fields import stopped_fields
from hitparade.health.news import undelivered_news
from hitparade.lake.head import Head, noted_head
from hitparade.lake.landed import refused_files
from hitparade.lake.read_only import ReadOnlyLake
from hitparade.lake.reconciliations import read_reconciliations
from hitparade.lake.runs import Run, latest_full_run, read_runs

_RUNS_SHOWN = 5


@dataclass(frozen=True)
class Progress:
    head: Head | None
    """It is None if nothing was appended for so long that Delta has dropped the commit."""
    boundary: Run | None
    first_write: Instant | None
    """Until a first batch run, this is when the oldest file of events was written."""
    last_runs: list[dict[str, Any]]
    """Holds rows of the table `reconciliations`, the latest first."""
    problems: list[str]
    """Holds the problems that the lake alone shows."""


def read_progress(lake: ReadOnlyLake) -> Progress:
    boundary = latest_full_run(read_runs(lake))
    reconciliations = read_reconciliations(lake)
    first_write = None if boundary else _first_write(lake)
    problems = [
        *_blocked(reconciliations),
        *unexplained_differences(reconciliations),
        *stopped_fields(lake),
        *filter(None, [unfinished_erasure(lake)]),
        *undelivered_news(lake),
        *_refused(lake),
    ]
    return Progress(noted_head(lake), boundary, first_write, reconciliations[::-1][:_RUNS_SHOWN], problems)


def _blocked(reconciliations: list[dict[str, Any]]) -> Iterator[str]:
    tries = [row for row in reconciliations if row["kind"] in ("hourly", "nightly")]
    if tries and tries[-1]["outcome"] == "blocked":
        yield (
            f"a quality gate blocked the last batch run ({tries[-1]['findings']}): "
            "fix the cause, then run `hitparade batch hourly --force`"
        )


def _refused(lake: ReadOnlyLake) -> Iterator[str]:
    source = lake.deployment.source
    if source and source.folder and (files := refused_files(lake)):
        yield (
            f"the source folder has {counted(len(files), 'refused file')}, such as {files[0]}: "
            "the log of `hitparade batch hourly` says why, so mend or remove it"
        )


def _first_write(lake: ReadOnlyLake) -> Instant | None:
    written = lake.open("events").get_add_actions().column("modification_time").to_pylist()
    return min(written) * 1000 if written else None
