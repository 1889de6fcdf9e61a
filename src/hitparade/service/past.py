"""Reads the lake's snapshots into the shapes that the history routes serve."""

import json

from hitparade.analysis.snapshots import Selection, board_at, last_run, listings
from hitparade.core.clock import DAY, Instant, epoch_seconds, format_instant
from hitparade.core.formatting import seconds
from hitparade.lake.read_only import ReadOnlyLake
from hitparade.lake.runs import read_runs, snapshot_times
from hitparade.service.bodies import RankHistoryBody, RankPointBody
from hitparade.service.paging import segment_members
from hitparade.service.replies import RefusalError
from hitparade.serving.addresses import Address
from hitparade.serving.board import Stamp
from hitparade.serving.board_version import BoardVersion

_NEVER = 2**62
_DEFAULT_SPAN = 7 * DAY


def board_version_at(lake: ReadOnlyLake, address: Address, at: Instant) -> BoardVersion:
    times = snapshot_times(read_runs(lake), lake.deployment.windows[address.window])
    if (run := last_run(lake, address.window, at)) is None:
        first = f"the first is as of {format_instant(times[0])}" if times else "there is none yet"
        raise RefusalError(404, f"no snapshot is that early: {first}", field="at")
    as_of = run.mark.as_of
    segment = (address.chart, address.window, address.dimensions)
    earlier = last_run(lake, address.window, as_of - 1)
    before = earlier.mark.as_of if earlier else None
    order = [] if before is None else [entry.item_id for entry in board_at(lake, *segment, before).entries]
    return BoardVersion(
        Stamp(f"snapshot-{run.number:08d}", "exact", as_of, run.finished_at, _NEVER),
        top=json.dumps(board_at(lake, *segment, as_of).entries, ensure_ascii=False),
        baseline=json.dumps(order, ensure_ascii=False),
        compared_with=None if before is None else epoch_seconds(before),
        run=earlier.number if earlier else 0,
    )


def rank_history(
    lake: ReadOnlyLake, address: Address, item: str, since: Instant | None, until: Instant | None
) -> RankHistoryBody:
    times = snapshot_times(read_runs(lake), lake.deployment.windows[address.window])
    times = [time for time in times if until is None or time <= until]
    times = [time for time in times if time >= (times[-1] - _DEFAULT_SPAN if since is None else since)]
    board = Selection(address.chart, [address.window], address.dimensions)
    found = {x.as_of: x for x in listings(lake, [board], times[0], times[-1], item)} if times else {}
    points: list[RankPointBody] = [
        {"as_of": seconds(time), "rank": found[time].rank, "score": found[time].score}
        if time in found
        else {"as_of": seconds(time), "rank": None, "score": None}
        for time in times
    ]
    peak = min((found[time].rank for time in times if time in found), default=None)
    return {"item_id": item, **segment_members(address), "peak_rank": peak, "points": points}
