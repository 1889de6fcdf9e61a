"""Ranks the segments of a shard that are due, and writes their boards to Redis."""

import math
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass, field
from decimal import Decimal

import numpy as np
import pyarrow as pa

from hitparade.config.chart import Segment
from hitparade.config.model import Deployment
from hitparade.config.windows import Window
from hitparade.core.clock import SECOND
from hitparade.core.formatting import digits
from hitparade.ranking.changes import owners, segment_name
from hitparade.ranking.rendering import Rendered
from hitparade.ranking.totals import Numbers
from hitparade.serving.writer import Content, Publication, content
from hitparade.streaming.state.sketch import SketchStore
from hitparade.streaming.state.store import Store
from hitparade.streaming.state.stores import Stores

# A change to a cold board waits this long at most. With a long tick after it, that is under a minute.
_LONGEST_WAIT = 45 * SECOND
_SEGMENTS_AT_ONCE = 1000
_MOST_PARTS = 16  # Each part may take a pass over all rows.


@dataclass(frozen=True)
class PublishOrder:
    """Tells the shards what to publish in one tick."""

    live: Publication
    cold: Publication
    """Cold boards are written with this. It has the version of `live`, and a longer life."""
    hot: Sequence[Segment] | None
    """This is None if every segment is hot."""
    is_complete: bool
    """Says whether a shard must write every board that lists something, and return their keys."""
    lost: Sequence[Segment]
    """Redis lacks boards of these segments, so they are due at once."""
    hidden: Set[str]
    restated: Set[str]
    """These items were hidden or restored since the last publication."""


@dataclass
class PublishOutcome:
    """Counts the boards that a shard sent to Redis, and those of which Redis had a later version."""

    boards: int = 0
    superseded: int = 0
    keys: set[str] = field(default_factory=set)


def publish_boards(stores: Stores, order: PublishOrder, shard: int, shards: int) -> PublishOutcome:
    """Publishes the shard's hot segments, and then the cold ones that are due."""
    deployment = stores.deployment
    as_of = stores.moment.as_of
    outcome = PublishOutcome()
    sweep = deployment.stream.sweep
    hidden = pa.array(order.hidden, pa.string())
    if order.restated:
        stores.hurry(pa.array(order.restated, pa.string()))
    later = []
    for store, windows in stores.open_ones():
        store.hide(hidden)
        store.schedule.hurry(_own(store, order.lost, shard, shards))
        is_always_hot = order.hot is None or store.chart.sketch or store.chart.every_item
        hot = (
            np.arange(store.segment_count()) if is_always_hot else _own(store, order.hot or (), shard, shards)
        )
        # A hot segment gets its empty boards too, since the manifest that speaks for absent ones grows old.
        _publish(store, hot, windows, deployment, order.live, order, outcome, with_empty=not is_always_hot)
        due = store.schedule.due(as_of, min(sweep, _LONGEST_WAIT), sweep)
        cold = np.setdiff1d(np.arange(store.segment_count()) if order.is_complete else due, hot)
        later.append((store, cold, windows))
    for store, cold, windows in later:
        _publish(store, cold, windows, deployment, order.cold, order, outcome, with_empty=False)
    order.live.hide_since(outcome.keys, order.hidden)
    if not order.is_complete:
        order.live.index(outcome.keys)
        outcome.keys = set()
    for store, _ in stores.open_ones():
        # With `every_item`, a row that holds nothing says that its entry must leave a leaderboard.
        if not store.chart.every_item:
            store.tidy()
    return outcome


def _own(store: Store, segments: Sequence[Segment], shard: int, shards: int) -> Numbers:
    names = [segment_name(values) for chart, values in segments if chart == store.chart.name]
    own = pa.array(names, pa.binary()).filter(owners(store.chart.name, names, shards) == shard)
    return np.sort(store.segment_numbers(own))


def _publish(
    store: Store,
    chosen: Numbers,
    windows: Sequence[Window],
    deployment: Deployment,
    publication: Publication,
    order: PublishOrder,
    outcome: PublishOutcome,
    *,
    with_empty: bool,
) -> None:
    is_hot = publication is order.live
    names = [window.name for window in windows]
    size = max(_SEGMENTS_AT_ONCE, -(-len(chosen) // _MOST_PARTS))
    for first in range(0, len(chosen), size):
        numbers = chosen[first : first + size]
        segments = store.named(numbers)
        by_segment = (publication.keys.boards(chart, names, values) for chart, values in segments)
        keys = dict(zip(names, zip(*by_segment, strict=True), strict=True))
        rank = store.hot_boards if is_hot and len(chosen) == len(numbers) else store.boards
        boards = (
            board
            for window in windows
            for board in _boards(
                store, numbers, keys[window.name], window, rank(numbers, segments, window, deployment)
            )
        )
        written = publication.write(boards)
        outcome.boards += len(written)
        outcome.superseded += sum(not is_written for is_written in written.values())
        outcome.keys.update(written)
        if with_empty or not order.is_complete:
            empty = [key for own in keys.values() for key in own if key not in written]
            publication.empty(empty, only_indexed=not with_empty)
            outcome.keys.update(empty if with_empty else ())
        is_done = np.logical_and.reduce([[written.get(key, True) for key in own] for own in keys.values()])
        store.schedule.note_publication(numbers[is_done], store.moment.as_of, is_hot=is_hot)


def _boards(
    store: Store, numbers: Numbers, keys: Sequence[str], window: Window, ranked: Iterable[Rendered]
) -> Iterator[tuple[str, Content]]:
    errors = store.max_errors(numbers, window) if isinstance(store, SketchStore) else None
    for indexes, tops, counts in ranked:
        texts = tops.view(pa.binary()).to_pylist()
        for index, top, sums in zip(indexes.tolist(), texts, counts.to_pylist(), strict=True):
            error = "" if errors is None else digits(Decimal(math.ceil(errors[index] * 1e6)).scaleb(-6))
            yield keys[index], content(top, sums, error)
