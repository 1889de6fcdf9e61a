"""Reads the lake's snapshots into the shapes that the history routes serve."""

from hitparade.analysis.past_boards import snapshot_version
from hitparade.analysis.snapshots import last_run, listings
from hitparade.core.clock import DAY, Instant, format_instant
from hitparade.core.formatting import seconds
from hitparade.lake.closing_runs import closing_runs
from hitparade.lake.read_only import ReadOnlyLake
from hitparade.lake.runs import read_runs, snapshot_times
from hitparade.lake.selections import Selection
from hitparade.service.bodies import RankHistoryBody, RankPointBody
from hitparade.service.paging import segment_members
from hitparade.service.replies import RefusalError
from hitparade.serving.addresses import Address
from hitparade.serving.board_version import BoardVersion
from hitparade.serving.finals.archive import own_window

_DEFAULT_SPAN = 7 * DAY


def board_version_at(lake: ReadOnlyLake, address: Address, at: Instant) -> BoardVersion:
    if (run := last_run(lake, address.window, at, address.dimensions)) is None:
        times = snapshot_times(read_runs(lake), own_window(lake, address))
        first = f"the first is as of {format_instant(times[0])}" if times else "there is none yet"
        raise RefusalError(404, f"no snapshot is that early: {first}", field="at")
    return snapshot_version(lake, address, run)


def rank_history(
    lake: ReadOnlyLake,
    address: Address,
    item: str,
    since: Instant | None,
    until: Instant | None,
    *,
    finals: bool,
) -> RankHistoryBody:
    runs = read_runs(lake)
    if finals:
        times = list(closing_runs(lake, runs, address.window, address.dimensions))
    else:
        times = snapshot_times(runs, own_window(lake, address))
    times = [time for time in times if until is None or time <= until]
    if since is None and times and not finals:
        since = times[-1] - _DEFAULT_SPAN
    times = [time for time in times if since is None or time >= since]
    board = Selection(address.chart, [address.window], address.dimensions)
    listed = listings(lake, [board], times[0], times[-1], item, finals=finals) if times else ()
    found = {x.as_of: x for x in listed}
    points: list[RankPointBody] = [
        {"as_of": seconds(time), "rank": found[time].rank, "score": found[time].score}
        if time in found
        else {"as_of": seconds(time), "rank": None, "score": None}
        for time in times
    ]
    peak = min((found[time].rank for time in times if time in found), default=None)
    return {"item_id": item, **segment_members(address), "peak_rank": peak, "points": points}
