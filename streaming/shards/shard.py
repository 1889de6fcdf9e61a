"""Holds one shard of the stream's state. The driver takes all shards through the phases of a tick together:

    drop_copies   by event id: on the deliveries that Spark's tasks have left here
    claim, limit  by group: where there are limits
    spread        turns what counts into changes, and sends them to the shards of their segments
    apply         by segment: moves time, and adds the changes
    publish       ranks the segments that are due, and writes their boards to Redis

A tick's tasks only leave things here, so one that dies or runs twice does no harm. A background task adds to
the totals. If one runs twice, the count of its messages shows it, and the stream starts again from the lake.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence, Set
from threading import Lock
from typing import Any

import numpy as np
import pyarrow as pa

from hitparade.config.model import Deployment
from hitparade.config.windows import Rolling
from hitparade.ranking.changes import Changes
from hitparade.streaming.shards.catalog import Catalog
from hitparade.streaming.shards.judge import Judge, Judged, ids_of, reversed_ids
from hitparade.streaming.shards.leaderboards import LeaderboardOrder, update_leaderboards
from hitparade.streaming.shards.memory import held_bytes, require_memory
from hitparade.streaming.shards.publishing import PublishOrder, PublishOutcome, publish_boards
from hitparade.streaming.shards.recount import Recount
from hitparade.streaming.shards.wire import Directory, Shards
from hitparade.streaming.state.claims import claims_for_shards, split
from hitparade.streaming.state.counts import Block
from hitparade.streaming.state.events import changes_of_events
from hitparade.streaming.state.moment import Moment, Target
from hitparade.streaming.state.stores import Stores

_ABANDONED_S = 3600  # After this, what the tasks of an uncommitted append have left here is dropped.


class Shard:
    """Answers the calls of the driver, of tasks and of other shards. Each connection has its own thread."""

    def __init__(self, deployment: Deployment, number: int, directory: Directory) -> None:
        self._deployment = deployment
        self._number = number
        self._shard_count = len(directory)
        self._peers = Shards(directory)
        self._judge = Judge(deployment)
        self._catalog = Catalog()
        self._stores = Stores(deployment, Moment(0, {}, ()))
        self._waiting: list[pa.Table] = []
        """Holds the events that count once time has reached their `ts`."""
        self._staged: dict[str, tuple[float, dict[object, pa.Table]]] = {}
        self._mail: defaultdict[str, list[Any]] = defaultdict(list)
        self._fed = Counter[str]()
        self._recount: Recount | None = None
        self._recounted: dict[Rolling, list[Recount]] = {}
        """Holds the recounts that have ended since a window's oldest step began to be added up.

        They brought the leaving sums of their own items, so those are not taken a second time.
        """
        self._lock = Lock()
        self._feed_lock = Lock()
        self._catalog_lock = Lock()

    # Tasks and other shards call these methods, at any time.

    def stage(self, token: str, part: object, deliveries: pa.Table) -> None:
        self._staged.setdefault(token, (time.monotonic(), {}))[1][part] = deliveries

    def post(self, box: str, letter: object) -> None:
        self._mail[box].append(letter)

    def look_up(self, items: pa.Array) -> pa.Array | None:
        with self._catalog_lock:
            return self._catalog.look_up(items)

    def verdicts(self, up_to: int) -> list[pa.Table]:
        return list(self._judge.verdicts(up_to))

    def feed(self, token: str, operation: str, *arguments: object) -> None:
        """Takes one message of a feed, and counts it, since a task that runs twice adds its rows twice."""
        with self._feed_lock:
            if token in self._fed:
                self._fed[token] += 1
                getattr(self, f"_take_{operation}")(*arguments)
        require_memory()

    def _take_deliveries(self, token: str, deliveries: pa.Table) -> None:
        self.stage(token, object(), deliveries)

    def _take_ids(self, events: pa.Table) -> None:
        with self._lock:
            known = (events[name].to_numpy() for name in ("time", "position", "_tap_item_hint"))
            self._judge.ids.remember(ids_of(events), *known)

    def _take_reversed(self, named: pa.Table) -> None:
        with self._lock:
            self._judge.remember_reversed(named)

    def _take_rules(self, rows: pa.Table) -> None:
        assert self._recount
        self._recount.item_rules.append(rows)

    def _take_claims(self, claims: pa.Table, blocks: Collection[Block], sign: int) -> None:
        with self._lock:
            self._judge.counts.count(claims, blocks, sign)

    def _take_catalog(self, items: pa.Array, attributes: pa.Array) -> None:
        with self._catalog_lock:
            self._catalog.add(items, attributes)

    def _take_items(self, items: pa.Array) -> None:
        assert self._recount
        self._recount.items = pa.concat_arrays([self._recount.items, items])

    def _take_recounted(self, target: Target, changes: Changes) -> None:
        assert self._recount
        self._recount.stores[target].add(changes)

    def _take_waiting(self, events: pa.Table) -> None:
        assert self._recount
        self._recount.waiting.append(events)

    def _take_leaving(self, span: Rolling, target: Target, changes: Changes) -> None:
        with self._lock:
            for recount in self._recounted[span]:
                changes = changes.take(np.flatnonzero(~recount.covers(target, changes)))
            self._stores[target].add(changes)

    # The driver calls these methods.

    def size(self) -> tuple[int, int]:
        """Returns the number of its totals, and the bytes of its process."""
        with self._lock:
            return sum(len(store) for store, _ in self._stores.open_ones()), held_bytes()

    def open_feed(self, token: str) -> None:
        with self._feed_lock:
            self._fed[token] = 0

    def close_feed(self, token: str) -> int:
        with self._feed_lock:
            return self._fed.pop(token)

    def empty_catalog(self) -> None:
        self._catalog = Catalog()

    def keep_ids(self, starts: Sequence[int]) -> None:
        with self._lock:
            self._judge.ids.keep(starts)
            self._judge.reversed_ids.keep(starts)

    def keep_counts(self, blocks: Collection[Block]) -> None:
        with self._lock:
            self._judge.counts.keep(blocks)

    def drop_copies(self, tokens: Iterable[str], unused: Iterable[str]) -> Judged:
        """Judges the deliveries that were left under `tokens`, and discards any still under `unused`."""
        parts = [part for token in tokens for part in self._staged.pop(token, (0, {}))[1].values()]
        for token, (since, _) in list(self._staged.items()):
            if token in unused or time.monotonic() > since + _ABANDONED_S:
                del self._staged[token]
        with self._lock:
            judged = self._judge.drop_copies(parts)
        if self._deployment.reverses and self._judge.events is not None:
            for shard, named in split(reversed_ids(self._judge.events), "_tap_id", self._shard_count):
                self._send(shard, "reversed", named)
        return judged

    def claim(self) -> None:
        """Sends each event's claims on limits to the shards that count their groups."""
        if (events := self._judge.events) is not None:
            for shard, claims in claims_for_shards(events, self._deployment, self._shard_count):
                self._send(shard, "claims", (self._number, claims))

    def limit(self) -> None:
        """Judges the claims that have come, and tells their senders which are over."""
        if letters := self._mail.pop("claims", None):
            claims = pa.concat_tables(own for _, own in letters).combine_chunks()
            senders = np.repeat([sender for sender, _ in letters], [len(own) for _, own in letters])
            with self._lock:
                over = self._judge.counts.judge(claims)
            for shard in np.unique(senders.take(over)).tolist():
                self._send(
                    shard, "over", claims.select(["row", "rule"]).take(over[senders.take(over) == shard])
                )

    def spread(self, moment: Moment) -> int:
        """Sends the changes of due events to their shards, and returns how many verdicts it keeps."""
        for named in self._mail.pop("reversed", []):
            self._take_reversed(named)
        new = self._judge.counted(self._mail.pop("over", []))
        if parts := self._waiting + ([] if new is None else [new]):
            events = pa.concat_tables(parts, promote_options="default")
            is_due = events["time"].to_numpy() < moment.as_of
            self._waiting = [] if is_due.all() else [events.filter(~is_due).combine_chunks()]
            # A recount has the waiting events of its own position already.
            is_later = events["position"].to_numpy() > (self._recount.position if self._recount else 0)
            for is_news in (False, True):
                if (is_chosen := is_due & (is_later == is_news)).any():
                    self._send_changes(
                        events if is_chosen.all() else events.filter(is_chosen), moment, is_news
                    )
        return self._judge.verdict_count()

    def apply(self, moment: Moment, step: int) -> int:
        """Moves time, and adds the changes. Returns the fewest keys that its rows' standings could have."""
        with self._lock:
            self._stores.step = step
            self._stores.move(moment)
            meanwhile = self._recount.meanwhile if self._recount else []
            meanwhile.append(moment)
            for target, changes, is_news in self._mail.pop("changes", []):
                self._stores[target].add(changes)
                if is_news:
                    meanwhile.append((target, changes))
            require_memory()
            return sum(len(store) >> len(store.chart.summed_rollup) for store, _ in self._stores.open_ones())

    def begin_leaving(self, span: Rolling, moment: Moment) -> None:
        with self._lock:
            self._stores.move(moment)
            self._recounted[span] = []

    def begin_recount(self, position: int, whole_charts: Set[str]) -> None:
        self._recount = Recount(self._deployment, self._stores.moment, position, whole_charts)

    def narrow_recount(self, whole_charts: Set[str]) -> None:
        assert self._recount
        self._recount.whole_charts = whole_charts

    def expect_rules(self, open_charts: Set[str]) -> None:
        assert self._recount
        self._recount.open_charts = open_charts

    def finish_recount(self, step: int, verdicts_up_to: int, is_urgent: bool) -> None:
        assert self._recount
        with self._lock:
            recount = self._recount
            self._recount = None
            self._stores.step = step
            self._waiting = recount.finish(self._stores, self._waiting)
            for span in self._stores.moment.leaving:
                self._recounted[span].append(recount)
            self._judge.forget_verdicts(verdicts_up_to)
            if is_urgent:
                self._stores.hurry(recount.items, recount.whole_charts)

    def write_leaderboards(self, order: LeaderboardOrder) -> int:
        with self._lock:
            return update_leaderboards(self._stores, order, self._number, self._shard_count)

    def publish(self, order: PublishOrder) -> PublishOutcome:
        with self._lock:
            return publish_boards(self._stores, order, self._number, self._shard_count)

    def _send_changes(self, events: pa.Table, moment: Moment, is_news: bool) -> None:
        for target, changes in changes_of_events(events, self._deployment, moment):
            for shard, own in changes.for_shards(self._deployment.charts[target.chart], self._shard_count):
                self._send(shard, "changes", (target, own, is_news))

    def _send(self, shard: int, box: str, letter: object) -> None:
        if shard == self._number:
            self.post(box, letter)
        else:
            self._peers.call(shard, "post", box, letter)
