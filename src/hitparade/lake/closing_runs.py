"""Finds the runs that stored the final boards of today's periods.

A run that falls on a period's end need not have closed it. It may be from before the window was added, or
before the board got its time zone.
"""

from collections.abc import Mapping, Sequence
from functools import cache

from hitparade.config.windows import Window
from hitparade.core.clock import Instant
from hitparade.lake.definitions import described_definitions
from hitparade.lake.reading import ReadableLake
from hitparade.lake.runs import Run


def closing_runs(
    lake: ReadableLake, runs: Sequence[Run], name: str, *boards: Mapping[str, str | None]
) -> dict[Instant, Run]:
    """Maps the end of each period, in order, to the run that last wrote its finals.

    `boards` are the dimension values of some boards that share a time zone today.
    """
    today = lake.deployment
    window = today.windows[name].local_to(boards[0])

    @cache
    def windows_under(definition: str) -> set[Window]:
        # Release 0.1.0 described no definition.
        then = today if today.is_known_as(definition) else described_definitions(lake).get(definition, today)
        is_used = any(each.name == name for chart in then.charts.values() for each in chart.windows)
        return {then.windows[name].local_to(board) for board in boards} if is_used else set()

    def has_closed(run: Run, then: Window) -> bool:
        end = run.mark.as_of
        return then.closes_at(end) and then.start(end) == window.start(end) and run.has_boards_of(then)

    found = {}
    end = None
    for run in sorted(runs, key=lambda run: (run.mark.as_of, run.number)):
        if end is None or end < run.mark.as_of:  # Asking the calendar for each run would take long.
            end = window.period_end(run.mark.as_of - 1)
        if end == run.mark.as_of and any(has_closed(run, then) for then in windows_under(run.definition)):
            found[end] = run
    return found
