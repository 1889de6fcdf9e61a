"""Puts a stand-in where other people's events and items name an erased person.

The stand-in follows from the id alone. So it differs from every other value, as the id did, and the events
that named one person stay together in limits and on boards, whenever they arrive.
"""

from collections.abc import Iterable

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from hitparade.config.model import Deployment, Field
from hitparade.lake.people import FOREVER, STAND_IN, STAND_IN_DIGITS, Erased, erased_in, mentioning_fields
from hitparade.lake.reading import ReadableLake
from hitparade.schemas.events import ID_ESCAPES

IS_MENTION = "_is_mention"


def hashed(value: Column) -> Column:
    return F.sha2(value.cast("string"), 256)


def stand_in_text(value: Column) -> Column:
    return F.concat(F.lit(STAND_IN), F.substring(hashed(value), 1, STAND_IN_DIGITS))


def stand_in_for(value: Column, field: Field) -> Column:
    """Returns the stand-in as text. An integer gets one below zero, where ids seldom are."""
    if field.type == "integer":
        return F.concat(F.lit("-"), F.conv(F.substring(hashed(value), 1, STAND_IN_DIGITS), 16, 10))
    return stand_in_text(value)


def mentioning_columns(columns: Iterable[str], lake: ReadableLake) -> dict[str, Field]:
    """Returns those of a table's columns that may name a person, each with its field."""
    fields = {n.lower(): f for f in mentioning_fields(lake.deployment) for n in lake.stored_names(f.name)}
    return {name: fields[name.lower()] for name in columns if name.lower() in fields}


def with_stand_ins(rows: DataFrame, erased: Erased, lake: ReadableLake) -> DataFrame:
    """Replaces the erased people whom events or rows of the catalog mention."""
    return flag_mentions(rows, erased, lake).drop(IS_MENTION)


def flag_mentions(rows: DataFrame, erased: Erased, lake: ReadableLake) -> DataFrame:
    """Puts in the stand-ins, and adds `IS_MENTION` to tell the rows that got one."""
    time = F.unix_micros("ts") if "ts" in rows.columns else F.lit(FOREVER)
    types = dict(rows.dtypes)
    flagged = rows.withColumn(IS_MENTION, F.lit(False))
    # A reversal must go on naming its event, whose id changes.
    ids = ["event_id"] if "event_id" in types else []
    if ids and (reverses := lake.deployment.reverses):
        ids.append(reverses)
        flagged = _with_reversed_ids(flagged, reverses, erased, lake.deployment)
    for name, field in mentioning_columns(rows.columns, lake).items():
        if not (until := erased_in(field, erased)):
            continue
        people = pa.table({"_person": list(until), "_until": list(until.values())})
        value = F.col(name)
        is_named = F.coalesce(time <= F.col("_until"), F.lit(False))
        changes = {
            name: F.when(is_named, stand_in_for(value, field).cast(types[name])).otherwise(value),
            IS_MENTION: F.col(IS_MENTION) | is_named,
        }
        is_unique = field.name in lake.deployment.unique
        changes |= {each: _event_id(each, value, is_named, is_unique=is_unique) for each in ids}
        known = F.broadcast(rows.sparkSession.createDataFrame(people))
        flagged = flagged.join(known, hashed(value) == F.col("_person"), "left")
        flagged = flagged.withColumns(changes).drop("_person", "_until")
    return flagged


def _with_reversed_ids(rows: DataFrame, column: str, erased: Erased, deployment: Deployment) -> DataFrame:
    """Under `unique`, an id shows whose event it is, even in a reversal that has no such field."""
    for index, name in enumerate(deployment.unique):
        if name in ("user_id", *deployment.people) and (hashes := erased_in(deployment.fields[name], erased)):
            person = F.get(F.split(column, ":"), index)
            for mark, escape in reversed(ID_ESCAPES):
                person = F.replace(person, F.lit(escape), F.lit(mark))
            is_named = F.coalesce(hashed(person).isin(list(hashes)), F.lit(False))
            changed = _event_id(column, person, is_named, is_unique=True)
            rows = rows.withColumns({column: changed, IS_MENTION: F.col(IS_MENTION) | is_named})
    return rows


def _event_id(column: str, person: Column, is_named: Column, *, is_unique: bool) -> Column:
    """An id that is made of fields has the person between its colons. Its copies all change alike."""
    event_id = F.col(column)
    escaped = person.cast("string")
    for mark, escape in ID_ESCAPES:
        escaped = F.replace(escaped, F.lit(mark), F.lit(escape))
    parts = F.transform(
        F.split(event_id, ":"), lambda part: F.when(part == escaped, stand_in_text(person)).otherwise(part)
    )
    has_parts = F.lit(is_unique) | (event_id.contains(":") & ~event_id.rlike("^(file|kafka):"))
    return F.when(is_named & has_parts, F.array_join(parts, ":")).otherwise(event_id)
