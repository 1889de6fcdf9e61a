"""Works out the claims of events: one for each event and limit that it is subject to."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from hitparade.config.chart import ALWAYS, Limit
from hitparade.config.model import Deployment
from hitparade.config.spelling import short_hash
from hitparade.config.windows import Calendar
from hitparade.core.clock import HOUR
from hitparade.ranking.limit_periods import Every
from hitparade.ranking.limits import rules
from hitparade.ranking.totals import Numbers
from hitparade.streaming.state.counts import block_kind
from hitparade.streaming.state.events import value_column

_SCRAMBLE = np.int64(-0x61C8864680B583EB)


def source_columns(limit: Limit) -> tuple[str, str]:
    """Names the hash and the check of an event's `per` values. Limits over the same fields share them.

    Under a calendar, they also cover the start of the event's local period.
    """
    unit = limit.every.unit if isinstance(limit.every, Calendar) else ""
    name = short_hash(f"{' '.join(limit.per)}:{unit}", 12)
    return f"_tap_source_{name}", f"_tap_source_check_{name}"


def condition_column(limit: Limit) -> str:
    return f"_tap_meets_{short_hash(limit.where.sql, 12)}"


def period_column(calendar: Calendar) -> str:
    return f"_tap_period_{calendar.unit}"


def period_numbers(events: pa.Table, every: Every) -> Numbers:
    if isinstance(every, Calendar):
        return np.asarray(events[period_column(every)].to_numpy())
    return np.asarray(events["time"].to_numpy() // every)


def claims_for_shards(
    events: pa.Table, deployment: Deployment, shards: int
) -> Iterator[tuple[int, pa.Table]]:
    """Yields each shard's claims, with the `row` of their events. One shard judges all claims of a group."""
    known = {name: events[name].to_numpy() for name in ("time", "position", "sequence")}
    parts = []
    for number, (chart, _, limit) in enumerate(rules(deployment)):
        sources, checks = (events[name] for name in source_columns(limit))
        applies = np.asarray(events[value_column(chart)].is_valid()) & np.asarray(sources.is_valid())
        if limit.where != ALWAYS:
            applies &= np.asarray(events[condition_column(limit)])
        rows = np.flatnonzero(applies)
        own = {name: values.take(rows) for name, values in known.items()}
        own["block"] = period_numbers(events, block_kind(limit)).take(rows)
        is_block = isinstance(limit.every, Calendar) or limit.every >= HOUR
        period = (own["block"] if is_block else period_numbers(events, limit.every).take(rows)) << 16 | number
        group = {"hash": sources.take(rows).to_numpy() ^ period * _SCRAMBLE, "check": checks.take(rows)}
        parts.append(pa.table(own | group | {"rule": np.full(len(rows), number, np.int32), "row": rows}))
    return split(pa.concat_tables(parts), "hash", shards)


def split(rows: pa.Table, by_hash: str, shards: int) -> Iterator[tuple[int, pa.Table]]:
    """Divides rows among the shards by a column of hashes."""
    owners = rows[by_hash].to_numpy() % shards
    for shard in np.flatnonzero(np.bincount(owners)):
        yield int(shard), rows.filter(owners == shard)
