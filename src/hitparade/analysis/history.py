"""Follows an item's career on each board: its ranks, its peak and its time on the chart."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from hitparade.analysis.snapshots import Listing, Selection, listings
from hitparade.core.clock import Duration, Instant
from hitparade.lake.read_only import ReadOnlyLake
from hitparade.lake.runs import read_runs, snapshot_times


@dataclass(frozen=True)
class Career:
    listings: Sequence[Listing]
    """These are the listings of one item on one board, oldest first."""
    following: Mapping[Instant, Instant | None]
    """Maps the time of each of the window's snapshots to that of the next."""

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
    lake: ReadOnlyLake, item: str, boards: Sequence[Selection], first: Instant | None, last: Instant | None
) -> Iterator[Career]:
    runs = read_runs(lake)
    windows = {window for selection in boards for window in selection.windows}
    following = {
        name: _following(snapshot_times(runs, lake.deployment.windows[name]), first, last) for name in windows
    }
    if not (times := [time for each in following.values() for time in each]):
        return
    # Rows with no run are those of one that is under way, or was killed.
    found = (
        x for x in listings(lake, boards, min(times), max(times), item) if x.as_of in following[x.window]
    )
    for (_, window, _), own in groupby(found, lambda x: (x.chart, x.window, x.dimensions)):
        yield Career(list(own), following[window])


def _following(
    times: list[Instant], first: Instant | None, last: Instant | None
) -> dict[Instant, Instant | None]:
    times = times[: None if last is None else bisect_right(times, last)]
    times = times[None if first is None else bisect_left(times, first) :]
    return dict(zip(times, [*times[1:], None], strict=False))
