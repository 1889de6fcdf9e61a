"""Works out what the shards need of each event: its value on each chart, and its fingerprints.

The tap does that inside the job that stores new events, and leaves them at the shards. Nothing counts until
the driver has committed the append, so a task that dies or runs twice does no harm.
"""

from collections.abc import Mapping, Sequence, Set
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.functions import arrow_udf
from pyspark.sql.pandas.types import to_arrow_type
from pyspark.sql.types import StructType

from hitparade.config.catalog import event_attributes
from hitparade.config.chart import ALWAYS
from hitparade.config.model import Deployment
from hitparade.config.windows import Calendar
from hitparade.ranking.catalog import attribute_values
from hitparade.ranking.changes import keeps_event_id
from hitparade.ranking.contributions import dimension_text, extras
from hitparade.ranking.expressions import value_on
from hitparade.ranking.limit_periods import local_start, period_number
from hitparade.ranking.limits import is_exempt, is_limited, meets_condition, rules
from hitparade.schemas.events import HELD, SQL_TYPES
from hitparade.streaming.intake_plan import Tap
from hitparade.streaming.shards.wire import Directory, ShardLostError, reaching_shards
from hitparade.streaming.state.claims import condition_column, period_column, source_columns, split
from hitparade.streaming.state.events import dimension_column, extra_column, value_column, without_values
from hitparade.streaming.state.ids import REVERSED

_WAS_LOOKED_UP = "_tap_was_looked_up"


def id_columns() -> dict[str, Column]:
    hashed, check = _fingerprint(["event_id"])
    hint = F.shiftright(F.xxhash64("item_id"), 56).cast("byte")
    return {"_tap_id": hashed, "_tap_id_check": check, "_tap_item_hint": hint}


def reversed_columns(deployment: Deployment) -> dict[str, Column]:
    """Returns the fingerprint of the id that each event reverses, or null where it reverses none."""
    if not (name := deployment.reverses):
        return {}
    return dict(
        zip(REVERSED, (F.when(F.col(name).isNotNull(), x) for x in _fingerprint([name])), strict=True)
    )


def chart_columns(events: DataFrame, deployment: Deployment, *, are_judged: bool) -> dict[str, Column]:
    """Returns the columns of each event's dimensions and values.

    If the events `are_judged`, they have their verdicts already. If not, they also get the fingerprints and
    conditions by which the shards judge them.
    """
    columns = {dimension_column(name): dimension_text(name, deployment) for name in deployment.dimensions}
    for chart in deployment.charts.values():
        value = value_on(chart, events)
        columns[value_column(chart)] = F.when(~is_limited(chart), value) if are_judged else value
        columns |= {
            extra_column(chart, name): each for name, each in extras(chart, events, deployment).items()
        }
    if are_judged:
        return columns
    for chart, _, limit in rules(deployment):
        sources = (
            F.when(~is_exempt(limit, chart), part)
            for part in _fingerprint([*limit.per, *local_start(limit.every)])
        )
        columns |= zip(source_columns(limit), sources, strict=True)
        if limit.where != ALWAYS:
            columns[condition_column(limit)] = meets_condition(limit, chart, events)
        if isinstance(limit.every, Calendar):
            columns[period_column(limit.every)] = period_number(limit.every)
    return columns | id_columns() | reversed_columns(deployment)


def for_shards(events: DataFrame, columns: Mapping[str, Column], deployment: Deployment) -> DataFrame:
    """Selects what `as_events` needs, so that nothing else leaves the JVM."""
    own = ["item_id", "ts", "log_position", "log_sequence", *["event_id"] * _needs_event_id(deployment)]
    held = [HELD] if HELD in events.columns else []
    return events.select(*own, *held, *(column.alias(name) for name, column in columns.items()))


def as_events(rows: pa.Table, deployment: Deployment) -> pa.Table:
    """Turns Spark's rows into events as the shards take them."""
    columns = {
        "item_id": rows["item_id"],
        "time": rows["ts"].cast(pa.int64()),
        "position": rows["log_position"],
        "sequence": rows["log_sequence"],
        "is_held": rows[HELD].fill_null(False) if HELD in rows.column_names else np.zeros(len(rows), bool),
        **({"event_id": rows["event_id"]} if _needs_event_id(deployment) else {}),
    }
    worked_out = (name for name in rows.column_names if name.startswith("_tap_") and name != _WAS_LOOKED_UP)
    return pa.table(columns | {name: rows[name] for name in worked_out})


def tap_into(
    directory: Directory, deployment: Deployment, voided: Mapping[str, Set[str]], *, has_catalog: bool
) -> Tap:
    """Returns a tap that hands new events to the shards as they are stored. `voided` has ids by field."""

    def extend(events: DataFrame) -> DataFrame:
        if not (has_catalog and (names := event_attributes(deployment))):
            return events.withColumns(chart_columns(events, deployment, are_judged=False))
        kinds = ", ".join(f"`{name}` {SQL_TYPES[deployment.fields[name].type]}" for name in names)
        kind = StructType.fromDDL(f"listed struct<{kinds}>, was_looked_up boolean")
        arrow_kind = to_arrow_type(kind)

        def listed(items: pa.Array, hashes: pa.Array) -> pa.Array:
            return _look_up(directory, arrow_kind, items, hashes)

        # Spark reads the kind of function from its annotations, and warns if it is told as well.
        look_up = arrow_udf(listed, kind)  # type: ignore[call-overload]
        found = events.withColumn("_found", look_up("item_id", F.xxhash64("item_id")))
        values = attribute_values({name: F.col("_found")["listed"][name] for name in names}, deployment)
        # The log keeps the event's own values.
        read = found.withColumns({f"_own_{name}": F.col(name) for name in names}).withColumns(values)
        read = read.withColumns(chart_columns(read, deployment, are_judged=False))
        restored = read.withColumns({name: F.col(f"_own_{name}") for name in names})
        flagged = restored.withColumn(_WAS_LOOKED_UP, F.col("_found")["was_looked_up"])
        return flagged.drop("_found", *(f"_own_{name}" for name in names))

    ids = {field: pa.array(own, pa.string()) for field, own in voided.items() if own}
    return Tap(extend, partial(_stage, directory, deployment, ids))


def _fingerprint(fields: Sequence[str | Column]) -> tuple[Column, Column]:
    """Returns a hash of 64 bits, and a check of 32 bits from a second hash."""
    check = F.shiftright(F.xxhash64(F.lit(1), *fields), 32).cast("integer")
    return F.xxhash64(*fields), check


def _needs_event_id(deployment: Deployment) -> bool:
    return any(map(keeps_event_id, deployment.charts.values()))


def _look_up(directory: Directory, kind: pa.DataType, items: pa.Array, hashes: pa.Array) -> pa.Array:
    """Asks the shards for the items' attributes. A lost shard must not stop events from reaching the log."""
    listed = pa.nulls(len(items), kind["listed"].type)
    was_looked_up = True
    owners = hashes.to_numpy() % len(directory)
    try:
        with reaching_shards(directory) as shards:
            found = []
            for shard in range(len(directory)):
                own = items.filter(owners == shard).fill_null("")
                attributes = shards.call(shard, "look_up", own)
                found.append(listed[: len(own)] if attributes is None else attributes.cast(listed.type))
        listed = pa.concat_arrays(found).take(np.argsort(np.argsort(owners, kind="stable")))
    except ShardLostError:
        was_looked_up = False
    return pa.StructArray.from_arrays([listed, pa.repeat(was_looked_up, len(items))], fields=list(kind))


def _stage(
    directory: Directory,
    deployment: Deployment,
    voided: Mapping[str, pa.Array],
    token: str,
    partition: int,
    rows: pa.Table,
) -> bool:
    """Leaves a task's events at the shards that own their ids. Returns False if that could not be done."""
    if _WAS_LOOKED_UP in rows.column_names and not pc.all(rows[_WAS_LOOKED_UP], min_count=0).as_py():
        return False
    events = as_events(rows, deployment)
    for field, ids in voided.items():
        events = without_values(events, np.asarray(pc.is_in(rows[field], ids)), deployment.charts.values())
    try:
        with reaching_shards(directory) as shards:
            for shard, own in split(events, "_tap_id", len(directory)):
                shards.call(shard, "stage", token, partition, own.combine_chunks())
    except ShardLostError:
        return False
    return True
