"""Writes the entries of a shard's segments to their leaderboards."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hitparade.ranking.changes import owners, segment_name
from hitparade.ranking.totals import Numbers, run_starts
from hitparade.schemas.entries import as_member
from hitparade.serving.connection import connect
from hitparade.serving.leaderboards.builder import cuts_of, parts_for
from hitparade.serving.leaderboards.layout import (
    COUNT,
    LeaderboardKeys,
    StoredPeriod,
    leaderboard_name,
    leaderboard_values,
)
from hitparade.serving.leaderboards.store import LeaderboardStore
from hitparade.serving.leaderboards.texts import entry_texts
from hitparade.serving.leaderboards.writer import write_leaderboard, write_leaderboards
from hitparade.streaming.state.arrays import chunks
from hitparade.streaming.state.moment import Target
from hitparade.streaming.state.scores import ScoreStore
from hitparade.streaming.state.stores import Stores

_SAMPLES_PER_PART = 200


@dataclass(frozen=True)
class LeaderboardOrder:
    """Tells the shards which leaderboards to bring up to date, and what Redis has of them."""

    url: str
    stored_periods: Mapping[StoredPeriod, int]
    """Gives each period a tick whose entries Redis has, or 0 if that is unknown."""
    leaderboards: Sequence[LeaderboardKeys]
    """These are the leaderboards that Redis has."""
    are_foreign: bool
    """Says whether another job wrote them, so that they may have items which this stream never counted."""
    hidden: Set[str]
    restated: Set[str]


def update_leaderboards(stores: Stores, order: LeaderboardOrder, shard: int, shards: int) -> int:
    """Writes the shard's changed entries, and returns how many differed from those in Redis."""
    changed = 0
    with connect(order.url) as client:
        for period, step in order.stored_periods.items():
            store = stores[Target(period.chart, period.window, period.start)]
            assert isinstance(store, ScoreStore)
            known = {
                segment_name(leaderboard_values(x.name)): x
                for x in order.leaderboards
                if x.token == period.token
            }
            own = pa.array(known, pa.binary()).filter(owners(period.chart, list(known), shards) == shard)
            numbers = store.segment_numbers(own).tolist()
            leaderboards = {
                number: known[name] for number, name in zip(numbers, own.to_pylist(), strict=True)
            }
            store.hide(pa.array(order.hidden, pa.string()))
            rows = store.changed_after(step)
            if order.restated:
                rows = np.union1d(rows, store.rows_of(pa.array(order.restated, pa.string())))
            is_known = np.isin(store.segment_of(rows), numbers)
            new = rows[~is_known & store.has_score(rows)]
            for segment, some in _by_segment(store, new):
                leaderboards[segment] = _new_leaderboard(stores.deployment.name, period, store, some)
            LeaderboardStore(client, stores.deployment.name).create(
                list(leaderboards.values())[len(numbers) :]
            )
            changed += _write(client, leaderboards, store, new, is_new=True)
            changed += _write(client, leaderboards, store, rows[is_known], is_new=False)
            if order.are_foreign:
                alive = dict(_by_segment(store, np.flatnonzero(store.has_score(np.arange(len(store))))))
                for segment, leaderboard in leaderboards.items():
                    changed += _remove_strangers(client, leaderboard, store, alive.get(segment, np.arange(0)))
    return changed


def _by_segment(store: ScoreStore, rows: Numbers) -> list[tuple[int, Numbers]]:
    rows = rows.take(np.argsort(store.segment_of(rows), kind="stable"))
    starts = run_starts(segments := store.segment_of(rows))
    return list(zip(segments.take(starts).tolist(), np.split(rows, starts[1:]), strict=False))


def _items(store: ScoreStore, rows: Numbers) -> pa.Array:
    return store.labels(rows).dictionary_decode().cast(pa.string())


def _entries(store: ScoreStore, rows: Numbers) -> pa.Array:
    scores = pc.if_else(store.has_score(rows), store.scores(rows), None)
    return entry_texts(store.chart, scores, store.set_at(rows), ~store.is_shown(rows), store.shown(rows))


def _write(
    client: Any,
    leaderboards: Mapping[int, LeaderboardKeys],
    store: ScoreStore,
    rows: Numbers,
    *,
    is_new: bool,
) -> int:
    index_of = np.zeros(store.segment_count(), np.int64)
    index_of[list(leaderboards)] = np.arange(len(leaderboards))
    changed = 0
    for some in map(rows.take, chunks(len(rows))):
        entries = index_of.take(store.segment_of(some)), _items(store, some), _entries(store, some)
        changed += write_leaderboards(client, list(leaderboards.values()), *entries, is_new=is_new)
    return changed


def _new_leaderboard(
    deployment_name: str, period: StoredPeriod, store: ScoreStore, rows: Numbers
) -> LeaderboardKeys:
    """Plans the keys of a leaderboard, which is cut into parts at the quantiles of a sample."""
    assert store.chart.every_item
    parts = parts_for(len(rows), store.chart.every_item)
    (segment,) = store.named(store.segment_of(rows[:1]))
    sample = rows[:: max(len(rows) // parts // _SAMPLES_PER_PART, 1)]
    members = list(map(as_member, _entries(store, sample).to_pylist(), _items(store, sample).to_pylist()))
    return LeaderboardKeys(
        deployment_name, period.token, leaderboard_name(segment.values), cuts_of(members, parts)
    )


def _remove_strangers(client: Any, leaderboard: LeaderboardKeys, store: ScoreStore, alive: Numbers) -> int:
    """Removes the items that Redis has and the shard does not, and returns how many there were."""
    if sum(client.hlen(leaderboard.items(part)) - 1 for part in leaderboard.parts) == len(alive):
        return 0
    fields = (
        item
        for part in leaderboard.parts
        for item, _ in client.hscan_iter(leaderboard.items(part), count=10_000)
    )
    held = pa.array((item for item in fields if item != COUNT), pa.string()).unique()
    strangers = held.filter(pc.invert(pc.is_in(held, _items(store, alive))))
    return write_leaderboard(
        client, leaderboard, strangers, pa.nulls(len(strangers), pa.string()), is_new=False
    )
