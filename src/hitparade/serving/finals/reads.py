"""Has the plans that read a board's last final, and the track record of its items."""

import json
from collections.abc import Mapping, Sequence, Set
from typing import Any, NamedTuple

from hitparade.core.clock import Instant
from hitparade.core.errors import UnavailableError
from hitparade.serving.absence import lost
from hitparade.serving.addresses import Address
from hitparade.serving.board_version import BoardVersion
from hitparade.serving.finals.layout import (
    BEFORE,
    CLOSING,
    TOP,
    WHOLE,
    Closing,
    item_field,
    parse_window_finals,
)
from hitparade.serving.finals.periods import PREVIOUS, none_closed, still_open
from hitparade.serving.finals.tenure import TrackRecord, rank_order
from hitparade.serving.finals.versions import closed_up, final_version
from hitparade.serving.keys import Keys
from hitparade.serving.plans import Plan, one


class _Stored(NamedTuple):
    closing: Closing
    top: str = "[]"
    before: str = "[]"
    careers: Mapping[str, Sequence[int]] = {}
    """These are over the finals before the last."""

    def record_before_last(self) -> TrackRecord | None:
        closing = self.closing
        assert closing.last
        if closing.earlier_end not in (None, closing.last.start):
            return None
        return TrackRecord(json.loads(self.before), self.careers, closing.depth)

    def record_before_next(self, items: Sequence[str]) -> TrackRecord:
        top = json.loads(self.top)
        careers = dict(self.careers)
        listed = set(items)
        for rank, item, *_ in top:
            if item in listed:
                peak, periods = careers.get(item, (rank, 0))
                careers[item] = min(peak, rank), periods + 1
        return TrackRecord(rank_order(top), careers, self.closing.depth)


def read_track_record(
    keys: Keys, address: Address, definition: str, as_of: Instant, items: Sequence[str], hidden: Set[str]
) -> Plan[dict[str, Any]]:
    """Returns the `period` and the `track_record` of a board's version, as far as Redis knows them."""
    stored = yield from _read(keys, address, definition, items)
    if stored and stored.closing.next.holds(as_of):
        period = stored.closing.next
        record: TrackRecord | None = stored.record_before_next(items)
    elif stored and stored.closing.last and stored.closing.last.holds(as_of):
        period = stored.closing.last
        record = stored.record_before_last()
    else:
        return {}
    return {"period": period.name, "track_record": record.without(hidden).to_json() if record else ""}


def read_last_final(
    keys: Keys, address: Address, definition: str, asked: str, hidden: Set[str]
) -> Plan[BoardVersion]:
    """Raises UnavailableError if only the lake can have the period that is asked for."""
    items: list[str] = []
    while True:  # The first round learns the items. A third is needed only if a writer gets between.
        if (stored := (yield from _read(keys, address, definition, items))) is None:
            raise lost(f"the last final of {address.key}, or no batch run has published it")
        closing = stored.closing
        if closing.next.is_called(asked):
            raise still_open(closing.next)
        if closing.last is None and asked == PREVIOUS:
            raise none_closed(address.window)
        if closing.last is None or not (asked == PREVIOUS or closing.last.is_called(asked)):
            raise UnavailableError("Redis holds only the last final.")
        entries = closed_up(json.loads(stored.top), hidden)
        if items == (items := [entry.item_id for entry in entries]):
            break
    record = stored.record_before_last()
    record = record.without(hidden) if record else None
    return final_version(closing.last, entries, record, closing.run, closing.generated_at)


def _read(keys: Keys, address: Address, definition: str, items: Sequence[str]) -> Plan[_Stored | None]:
    """Returns None if Redis has lost the board's finals, or has none of this definition."""
    key = keys.finals(address.key)
    closing, top, before, *found = yield from one("HMGET", key, CLOSING, TOP, BEFORE, *map(item_field, items))
    if closing:
        careers = {item: json.loads(text) for item, text in zip(items, found, strict=True) if text}
        stored = _Stored(Closing.of(json.loads(closing)), top, before, careers)
    else:
        # The window comes first: by the time that a writer changes it, every new hash is in the set.
        window = yield from one("HGET", keys.closings, address.window)
        is_whole, is_lost = yield from one("SMISMEMBER", keys.finals_index, WHOLE, key)
        if is_lost or not (window and is_whole):
            return None
        stored = _Stored(parse_window_finals(window).closing_of(address.dimensions))
    return stored if stored.closing.definition == definition else None
