"""Follows an item's career on each board: its ranks, its peak and its time on the chart."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from hitparade.analysis.snapshots import Listing, listings
from hitparade.config.windows import Window
from hitparade.core.clock import Duration, Instant
from hitparade.lake.closing_runs import closing_runs
from hitparade.lake.read_only import ReadOnlyLake
from hitparade.lake.runs import read_runs, snapshot_times
from hitparade.lake.selections import Selection


@dataclass(frozen=True)
class Career:
    listings: Sequence[Listing]
    """These are the listings of one item on one board, oldest first."""
    following: Mapping[Instant, Instant | None]
    """Maps the time of each of the board's snapshots, or finals, to that of the next."""

    @property
    def peak(self) -> Listing:
        """Returns the listing in which the item first had its best rank."""
        return min(self.listings, key=lambda listing: listing.rank)

    @property
    def time_on_chart(self) -> Duration:
        """A snapshot stands until the next, so the latest adds nothing yet."""
        ends = ((listing.as_of, self.following[listing.as_of]) for listing in self.listings)
        return sum(end - start for start, end in ends if end is not None)

    def steps(self) -> list[tuple[Instant, Listing | None]]:
        """Returns the listings, and None for each snapshot in which the item dropped off the board."""
        steps: dict[Instant, Listing | None] = {}
        for listing in self.listings:
            steps[listing.as_of] = listing
            if (following := self.following[listing.as_of]) is not None:
                steps[following] = None
        return list(steps.items())


def careers(
    lake: ReadOnlyLake,
    item: str,
    boards: Sequence[Selection],
    first: Instant | None,
    last: Instant | None,
    *,
    finals: bool = False,
) -> Iterator[Career]:
    runs = read_runs(lake)
    windows = {name: lake.deployment.windows[name] for selection in boards for name in selection.windows}

    def times_of(zone: Window, values: list[dict[str, str]]) -> list[Instant]:
        return list(closing_runs(lake, runs, zone.name, *values)) if finals else snapshot_times(runs, zone)

    following = {
        zone: _following(times_of(zone, values), first, last)
        for window in windows.values()
        for zone, values in window.boards_by_zone().items()
    }
    if not (times := [time for each in following.values() for time in each]):
        return
    found = listings(lake, boards, min(times), max(times), item, finals=finals)
    for (_, window, dimensions), rows in groupby(found, lambda x: (x.chart, x.window, x.dimensions)):
        own = following[windows[window].local_to(dimensions)]
        # Rows with no run are those of one that is under way, or was killed.
        if recorded := [x for x in rows if x.as_of in own]:
            yield Career(recorded, own)


def _following(
    times: list[Instant], first: Instant | None, last: Instant | None
) -> dict[Instant, Instant | None]:
    times = times[: None if last is None else bisect_right(times, last)]
    times = times[None if first is None else bisect_left(times, first) :]
    return dict(zip(times, [*times[1:], None], strict=False))
