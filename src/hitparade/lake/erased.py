"""Tells the rows of erased people. The lake knows those people only by a hash of their id."""

import re
from collections.abc import Collection, Mapping

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from hitparade.charts.columns import any_of
from hitparade.clock import Instant
from hitparade.config.model import Deployment, Field
from hitparade.lake.moderation import ERASABLE, Moderation
from hitparade.schemas.events import SPACES

IS_ERASED = "_is_erased"

# Possessive and bounded, since Java's patterns recurse and a reject may be long.
_JSON_VALUE = r'("[^"\\]*+(?:\\.[^"\\]*+){0,1024}+"|-?\d++)'
_SIBLINGS = r"(?:[^{}]*+\{[^{}]*+\}){0,20}?[^{}]{0,5000}?"


def flag_erased(events: DataFrame, erased: Mapping[str, Mapping[str, Instant]]) -> DataFrame:
    """Adds `IS_ERASED`. `erased` has, for each field, the hashes and the time up to which each reaches."""
    events = events.withColumn(IS_ERASED, F.lit(False))
    for field, until in erased.items():
        people = events.sparkSession.createDataFrame(
            pa.table({"_person": list(until), "_until": list(until.values())})
        )
        joined = events.join(F.broadcast(people), F.sha2(field, 256) == F.col("_person"), "left")
        is_reached = F.coalesce(F.unix_micros("ts") <= F.col("_until"), F.lit(False))
        events = joined.withColumn(IS_ERASED, F.col(IS_ERASED) | is_reached).drop("_person", "_until")
    return events


def without_erased(events: DataFrame, moderation: Moderation) -> DataFrame:
    if not (erased := moderation.erased):
        return events
    return flag_erased(events, erased).where(~F.col(IS_ERASED)).drop(IS_ERASED)


def has_hash(column: str, hashes: Collection[str]) -> str:
    """An SQL condition. A hash has only hexadecimal digits."""
    return f"sha2({column}, 256) IN ({', '.join(map(repr, sorted(hashes)))})"


def names_erased(rejects: DataFrame, moderation: Moderation, deployment: Deployment) -> Column:
    """Whether a reject is of an erased person, as far as its text shows."""
    raw = F.when(F.col("reason").endswith("(raw is in base64)"), F.unbase64("raw").cast("string"))
    texts = [*([F.col("cells")] if "cells" in rejects.columns else []), raw, F.col("raw"), F.lit("")]
    text, erased = F.make_valid_utf8(F.coalesce(*texts)), moderation.erased
    return any_of(
        F.arrays_overlap(
            F.transform(_candidates(text, deployment.fields[field]), _hashed),
            F.split(F.lit(",".join(erased[field])), ","),
        )
        for field in ERASABLE
        if field in erased
    )


def _hashed(value: Column) -> Column:
    return F.sha2(F.btrim(F.coalesce(value, F.lit("")), F.lit(SPACES)), 256)


def _key_pattern(key: str) -> str:
    """A dotted key is written so, or stands inside its parent: `id` alone could be any object's."""
    flat, (*parents, last) = rf'"\s*+{re.escape(key)}\s*+"', map(re.escape, key.split("."))
    return rf'{flat}|"{parents[-1]}"\s*+:\s*+"?\{{{_SIBLINGS}"{last}"' if parents else flat


def _candidates(text: Column, field: Field) -> Column:
    """In JSON, even cut off or inside a string, the field's values. In a broken line, nearly every cell."""
    pattern = rf"(?iu)(?:{'|'.join(map(_key_pattern, field.keys))})\s*+:\s*+{_JSON_VALUE}"
    found = (
        F.regexp_extract_all(each, F.lit(pattern), 1)
        for each in (text, F.replace(text, F.lit('\\"'), F.lit('"')))
    )
    values = F.transform(
        F.concat(*found), lambda value: F.get_json_object(F.concat(F.lit("["), value, F.lit("]")), "$[0]")
    )
    # A short number is as likely someone else's quantity.
    cells = F.filter(F.split(text, r'[,;\t|"]'), lambda cell: ~cell.rlike(r"^\s*\d{1,5}\s*$"))
    return F.when(text.rlike(r'\{\s*+\\?"'), values).otherwise(cells)
