"""Makes the version of a final board. It is the same from Redis and from the lake, so cursors hold."""

from collections.abc import Iterable, Sequence, Set
from typing import Any

from hitparade.core.clock import Instant, epoch_seconds
from hitparade.serving.board import NEVER, Entry, Stamp, compact_json
from hitparade.serving.board_version import BoardVersion
from hitparade.serving.finals.periods import NamedPeriod
from hitparade.serving.finals.tenure import TrackRecord


def closed_up(entries: Iterable[Sequence[Any]], hidden: Set[str]) -> list[Entry]:
    """Takes hidden items off a stored board. The gap that an erased item has left stays."""
    shown = []
    above = 0
    for rank, item, score, *_ in entries:
        if item in hidden:
            above += 1
        else:
            shown.append(Entry(rank - above, item, score))
    return shown


def final_version(
    period: NamedPeriod, entries: Sequence[Entry], record: TrackRecord | None, run: int, generated_at: Instant
) -> BoardVersion:
    """Its movement is measured against the final of the period before, if the board has one."""
    assert period.end is not None
    last = record.last if record else []
    return BoardVersion(
        Stamp(f"final-{run:08d}", "exact", period.end, generated_at, NEVER),
        top=compact_json(entries),
        baseline=compact_json(last),
        compared_with=epoch_seconds(period.start) if last else None,
        period=period.name,
        track_record=record.to_json() if record else "",
    )
