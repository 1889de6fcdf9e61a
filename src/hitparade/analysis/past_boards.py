"""Reads one snapshot of a board, with what its entries are compared with."""

import json

from hitparade.analysis.snapshots import board_at, last_run
from hitparade.core.clock import epoch_seconds
from hitparade.lake.read_only import ReadOnlyLake
from hitparade.lake.runs import Run
from hitparade.serving.addresses import Address
from hitparade.serving.board import NEVER, Stamp
from hitparade.serving.board_version import BoardVersion
from hitparade.serving.finals.archive import with_track_record


def snapshot_version(lake: ReadOnlyLake, address: Address, run: Run) -> BoardVersion:
    as_of = run.mark.as_of
    segment = (address.chart, address.window, address.dimensions)
    earlier = last_run(lake, address.window, as_of - 1, address.dimensions)
    before = earlier.mark.as_of if earlier else None
    order = [] if before is None else [entry.item_id for entry in board_at(lake, *segment, before).entries]
    version = BoardVersion(
        Stamp(f"snapshot-{run.number:08d}", "exact", as_of, run.finished_at, NEVER),
        top=json.dumps(board_at(lake, *segment, as_of).entries, ensure_ascii=False),
        baseline=json.dumps(order, ensure_ascii=False),
        compared_with=None if before is None else epoch_seconds(before),
        run=earlier.number if earlier else 0,
    )
    return with_track_record(lake, address, version)
