"""Keeps erased people out of events, the catalog and standings. The lake knows them only by their hashes."""

from collections.abc import Collection

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from hitparade.config.model import ALL, Field
from hitparade.lake.definitions import described_definitions
from hitparade.lake.mentions import (
    IS_MENTION,
    flag_mentions,
    hashed,
    mentioning_columns,
    stand_in_for,
    stand_in_text,
    with_stand_ins,
)
from hitparade.lake.moderation import read_moderation
from hitparade.lake.people import ERASABLE, FOREVER, Erased, erased_in, mentioning_fields
from hitparade.lake.reading import ReadableLake
from hitparade.ranking.columns import any_of, on_charts
from hitparade.schemas.events import ID_ESCAPES
from hitparade.schemas.tables import MEMBER, RANKED, SHOWN

IS_ERASED = "_is_erased"


def flag_erased(rows: DataFrame, erased: Erased) -> DataFrame:
    """Adds `IS_ERASED` to events, or to rows of the catalog."""
    time = F.unix_micros("ts") if "ts" in rows.columns else F.lit(FOREVER)
    fields = [field for field in erased if field in (*ERASABLE, "event_id") and field in rows.columns]
    rows = rows.withColumn(IS_ERASED, F.lit(False))
    for field in fields:
        people = rows.sparkSession.createDataFrame(
            pa.table({"_person": list(erased[field]), "_until": list(erased[field].values())})
        )
        joined = rows.join(F.broadcast(people), F.sha2(field, 256) == F.col("_person"), "left")
        is_reached = F.coalesce(time <= F.col("_until"), F.lit(False))
        rows = joined.withColumn(IS_ERASED, F.col(IS_ERASED) | is_reached).drop("_person", "_until")
    return rows


def storable(rows: DataFrame, lake: ReadableLake) -> DataFrame:
    """Removes erased people from events or catalog rows. The caller holds the lock of their table."""
    if not (erased := read_moderation(lake).erased):
        return rows
    flagged = flag_erased(with_stand_ins(rows, erased, lake), erased)
    return flagged.where(~F.col(IS_ERASED)).drop(IS_ERASED)


def reached_events(log: DataFrame, erasing: Erased, lake: ReadableLake) -> DataFrame:
    """Returns the events that an erasure deletes, which have `IS_ERASED`, and those that get a stand-in."""
    flagged = flag_erased(flag_mentions(log, erasing, lake), erasing)
    return flagged.where(F.col(IS_ERASED) | F.col(IS_MENTION))


def has_hash(column: str, hashes: Collection[str]) -> str:
    """Returns an SQL condition. A hash has only hexadecimal digits, so it needs no escaping."""
    return f"sha2(CAST(`{column}` AS STRING), 256) IN ({', '.join(map(repr, sorted(hashes)))})"


def is_theirs(columns: Collection[str], erasing: Erased, lake: ReadableLake) -> Column:
    """Tells whether a row of totals or of a board is of an erased item or user, or on such a user's board."""
    named = [_names(name, erasing[name]) for name in ERASABLE if name in columns and name in erasing]
    for column, charts, field in _ranked_people(columns, lake):
        if field.name == "user_id" and field.name in erasing:
            named.append(on_charts(charts) & _names(column, erasing[field.name]))
    return any_of(named)


def board_mentions(
    columns: Collection[str], erasing: Erased, lake: ReadableLake
) -> dict[str, tuple[Column, Column]]:
    """Maps each column that may name an erased person to a condition for that, and to the stand-in."""
    mentions = {
        name: (_names(name, hashes), stand_in_for(F.col(name), field))
        for name, field in mentioning_columns(columns, lake).items()
        if (hashes := erased_in(field, erasing))
    }
    ranked = [
        (column, on_charts(charts) & _names(column, hashes))
        for column, charts, field in _ranked_people(columns, lake)
        if field.name != "user_id" and (hashes := erased_in(field, erasing))
    ]
    for column in {column for column, _ in ranked}:
        mentions[column] = any_of(x for name, x in ranked if name == column), stand_in_text(F.col(column))
    return mentions


def ranks_people(lake: ReadableLake) -> bool:
    """Says whether a chart's `item` is, or ever was, a field that holds people."""
    return bool(_ranked_people(["chart", "item_id"], lake))


def _ranked_people(columns: Collection[str], lake: ReadableLake) -> list[tuple[str, set[str], Field]]:
    """Returns the column that has what charts rank, with the charts that rank each field of people."""
    if "chart" not in columns:
        return []
    deployment = lake.deployment
    charts = [c for each in (deployment, *described_definitions(lake).values()) for c in each.charts.values()]
    found = []
    for field in (deployment.fields["user_id"], *mentioning_fields(deployment)):
        if names := {chart.name for chart in charts if chart.item in lake.stored_names(field.name)}:
            found.append((RANKED if RANKED in columns else "item_id", names, field))
    return found


def reached_standings(rows: DataFrame, erasing: Erased, lake: ReadableLake) -> DataFrame:
    """Returns the rows that `standings_after` changes or leaves out."""
    changes = _standings_changes(rows, erasing, lake)
    is_changed = any_of(~F.col(name).eqNullSafe(value) for name, value in changes.items())
    return rows.where(is_theirs(rows.columns, erasing, lake) | is_changed)


def standings_after(rows: DataFrame, erasing: Erased, lake: ReadableLake) -> DataFrame:
    """Returns sealed standings as the erasure leaves them."""
    if not erasing:
        return rows
    kept = rows.where(~is_theirs(rows.columns, erasing, lake))
    return kept.withColumns(_standings_changes(rows, erasing, lake))


def _names(column: str, hashes: Collection[str]) -> Column:
    """In a dimension, `all` is the rollup, even if someone has that id."""
    is_rollup = F.lit(False) if column in ("item_id", RANKED) else F.col(column).cast("string") == ALL
    return F.coalesce(F.expr(has_hash(column, hashes)) & ~is_rollup, F.lit(False))


def _standings_changes(rows: DataFrame, erasing: Erased, lake: ReadableLake) -> dict[str, Column]:
    changes = {
        name: F.when(is_named, stand_in).otherwise(F.col(name))
        for name, (is_named, stand_in) in board_mentions(rows.columns, erasing, lake).items()
    }
    hashes = F.split(F.lit(",".join(each for until in erasing.values() for each in until)), ",")

    def replaced(part: Column) -> Column:
        value = part
        for mark, escape in reversed(ID_ESCAPES):
            value = F.replace(value, F.lit(escape), F.lit(mark))
        return F.when(F.array_contains(hashes, hashed(value)), stand_in_text(value)).otherwise(part)

    # A best score keeps the id of its event, which only breaks ties, and may be made of the person's.
    if "event_id" in rows.columns:
        changes["event_id"] = F.array_join(F.transform(F.split("event_id", ":"), replaced), ":")
    if MEMBER in rows.columns:  # A stand-in still counts as one.
        is_named = F.array_contains(hashes, hashed(F.col(MEMBER)))
        changes[MEMBER] = F.when(is_named, stand_in_text(F.col(MEMBER))).otherwise(F.col(MEMBER))
    if SHOWN in rows.columns:
        shown = F.transform(F.map_values(F.from_json(SHOWN, "map<string,string>")), hashed)
        changes[SHOWN] = F.when(F.size(F.array_intersect(hashes, shown)) == 0, F.col(SHOWN))
    return changes
