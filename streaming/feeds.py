"""Runs the Spark jobs that send rows of the lake to the shards. No row passes through the driver.

A feed adds to the shards' state, so a task that ran twice would add its rows twice. Tasks and shards both
count the messages, and if the counts differ, the stream starts again from the lake.
"""

import uuid
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from hitparade.config.catalog import event_attributes
from hitparade.config.model import Deployment
from hitparade.config.windows import Rolling
from hitparade.core.errors import HitparadeError
from hitparade.ranking.aggregate import standings_columns
from hitparade.ranking.arrow_rows import ArrowRows
from hitparade.ranking.catalog import charted_attributes
from hitparade.ranking.changes import Changes
from hitparade.ranking.columns import any_of, between
from hitparade.ranking.item_rules import ItemRules
from hitparade.schemas.events import HELD
from hitparade.streaming.shards.judge import reversed_ids
from hitparade.streaming.shards.wire import Directory, ShardLostError, Shards, reaching_shards
from hitparade.streaming.state.claims import claims_for_shards, split
from hitparade.streaming.state.counts import Block
from hitparade.streaming.state.events import changes_of_events, changes_of_standings, without_values
from hitparade.streaming.state.ids import REVERSED
from hitparade.streaming.state.moment import Moment, Target
from hitparade.streaming.tap import as_events, chart_columns, for_shards, id_columns, reversed_columns

_Operation = tuple[object, ...]
"""Holds the name and the arguments of what a shard is to do. `Shard._take_<name>` does it."""

_ShardCalls = Iterable[tuple[int, _Operation]]
_Route = Callable[[pa.Table, int], _ShardCalls]


class Feeds:
    """Has a method for each kind of row that the shards take. Any thread may use it."""

    def __init__(self, directory: Directory, deployment: Deployment) -> None:
        self.directory = directory
        self._deployment = deployment

    def deliveries(self, log: DataFrame) -> str:
        """Leaves deliveries at the shards to be judged, and returns the token that they are under."""
        token = uuid.uuid4().hex
        self._run(self._unjudged(log), partial(_deliveries, self._deployment, token))
        return token

    def ids(self, log: DataFrame) -> None:
        """Has the shards remember the ids of these events, so that they know a later copy."""
        winners = log.where(~F.coalesce(HELD, F.lit(False))) if HELD in log.columns else log
        own = {"time": F.unix_micros("ts"), "position": F.col("log_position")} | id_columns()
        own |= reversed_columns(self._deployment)
        self._run(winners.select(*(column.alias(name) for name, column in own.items())), _ids)

    def claims(self, events: DataFrame, blocks: Collection[Block], sign: int = 1) -> None:
        """Adds the events in these blocks to the counts of limits. A `sign` of -1 takes them back."""
        inside = events.where(is_in_blocks(blocks))
        self._run(self._unjudged(inside), partial(_claims, self._deployment, blocks, sign))

    def catalog(self, catalog: DataFrame) -> None:
        if names := event_attributes(self._deployment):
            columns = F.xxhash64("item_id").alias("hash"), F.struct(*names).alias("listed")
            self._run(charted_attributes(catalog, self._deployment).select("item_id", *columns), _catalog)

    def item_rules(self, rules: ItemRules) -> None:
        """Sends every shard the verdicts on items, which hold once the recount under way has ended."""
        with closing(Shards(self.directory)) as shards:
            shards.call_all("expect_rules", rules.open_charts)
        self._run(rules.rows, _rules)

    def items(self, items: DataFrame) -> None:
        """Tells every shard which items the recount under way covers."""
        self._run(items.select("item_id"), _items)

    def whole_charts(self, names: Iterable[str]) -> None:
        """Narrows the charts that the recount under way covers whole. It must not have sent any yet."""
        with closing(Shards(self.directory)) as shards:
            shards.call_all("narrow_recount", set(names))

    def standings(self, rows: DataFrame, charted: Deployment, moment: Moment) -> None:
        """Sends standings as a recount. `charted` may have only some of the charts."""
        self._run(rows, partial(_standings, charted, moment), list(standings_columns(charted)))

    def beyond_standings(self, counted: DataFrame, charted: Deployment, moment: Moment) -> None:
        """Sends a recount its events of past periods, those about to leave a window, and future ones."""
        self._run(self._judged(counted), partial(_events, ("recounted",), self._deployment, charted, moment))

    def leaving(self, span: Rolling, counted: DataFrame, charted: Deployment, moment: Moment) -> None:
        """Sends the events that will leave a rolling window. `charted` has only the windows of that span."""
        route = partial(_events, ("leaving", span), self._deployment, charted, moment)
        self._run(self._judged(counted), route)

    def _judged(self, events: DataFrame) -> DataFrame:
        return for_shards(events, chart_columns(events, self._deployment, are_judged=True), self._deployment)

    def _unjudged(self, events: DataFrame) -> DataFrame:
        return for_shards(events, chart_columns(events, self._deployment, are_judged=False), self._deployment)

    def _run(self, rows: DataFrame, route: _Route, columns: Sequence[str] | None = None) -> None:
        token = uuid.uuid4().hex
        with closing(Shards(self.directory)) as shards:
            shards.call_all("open_feed", token)
            sending = ArrowRows.of(rows, columns).then(partial(_send, self.directory, token, route))
            outcomes = sending.as_frame("sent long, trouble string").collect()
            received = sum(shards.call_all("close_feed", token))
        for _, trouble in outcomes:
            if trouble:
                raise HitparadeError(trouble)
        if received != sum(sent for sent, _ in outcomes):
            raise ShardLostError("a task that was adding to it ran twice")


def is_in_blocks(blocks: Collection[Block]) -> Column:
    return any_of(between(*block.span) for block in blocks)


def _send(directory: Directory, token: str, route: _Route, tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
    sent = 0
    trouble = ""
    try:
        with reaching_shards(directory) as shards:
            for rows in filter(len, tables):
                for shard, message in route(rows, len(directory)):
                    shards.call(shard, "feed", token, *message)
                    sent += 1
    except HitparadeError as error:
        trouble = str(error)  # Raised here, it would reach the driver as a page of Java.
    yield pa.table({"sent": [sent], "trouble": [trouble]})


def _deliveries(deployment: Deployment, token: str, rows: pa.Table, shards: int) -> _ShardCalls:
    parts = split(as_events(rows, deployment), "_tap_id", shards)
    return ((shard, ("deliveries", token, own)) for shard, own in parts)


def _ids(rows: pa.Table, shards: int) -> _ShardCalls:
    yield from ((shard, ("ids", own)) for shard, own in split(rows, "_tap_id", shards))
    if REVERSED[0] in rows.column_names:
        yield from ((shard, ("reversed", own)) for shard, own in split(reversed_ids(rows), "_tap_id", shards))


def _rules(rows: pa.Table, shards: int) -> _ShardCalls:
    return ((shard, ("rules", rows)) for shard in range(shards))


def _claims(
    deployment: Deployment, blocks: Collection[Block], sign: int, rows: pa.Table, shards: int
) -> _ShardCalls:
    parts = claims_for_shards(as_events(rows, deployment), deployment, shards)
    return (
        (shard, ("claims", own.select(["hash", "check", "rule", "block"]), blocks, sign))
        for shard, own in parts
    )


def _catalog(rows: pa.Table, shards: int) -> _ShardCalls:
    for shard, own in split(rows, "hash", shards):
        yield shard, ("catalog", own["item_id"].combine_chunks(), own["listed"].combine_chunks())


def _items(rows: pa.Table, shards: int) -> _ShardCalls:
    return ((shard, ("items", rows["item_id"].combine_chunks())) for shard in range(shards))


def _standings(charted: Deployment, moment: Moment, rows: pa.Table, shards: int) -> _ShardCalls:
    return _to_owners(("recounted",), changes_of_standings(rows, charted, moment), charted, shards)


def _events(
    operation: _Operation,
    deployment: Deployment,
    charted: Deployment,
    moment: Moment,
    rows: pa.Table,
    shards: int,
) -> _ShardCalls:
    events = as_events(rows, deployment)
    is_due = pc.less(events["time"], moment.as_of)
    if len(waiting := events.filter(pc.invert(is_due))):
        others = [chart for name, chart in deployment.charts.items() if name not in charted.charts]
        waiting = without_values(waiting, np.ones(len(waiting), bool), others)
        yield from ((shard, ("waiting", own)) for shard, own in split(waiting, "sequence", shards))
    changes = changes_of_events(events.filter(is_due), charted, moment, beyond_standings=True)
    yield from _to_owners(operation, changes, charted, shards)


def _to_owners(
    operation: _Operation, changes: Iterable[tuple[Target, Changes]], deployment: Deployment, shards: int
) -> _ShardCalls:
    for target, whole in changes:
        for shard, own in whole.for_shards(deployment.charts[target.chart], shards):
            yield shard, (*operation, target, own)
