"""Tells the rejects that name an erased person. Text that cannot be read cannot be given a stand-in."""

import re
from collections.abc import Callable, Collection

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from hitparade.config.model import Deployment, Field
from hitparade.lake.moderation import Moderation, read_moderation
from hitparade.lake.people import ERASABLE, erased_in, mentioning_fields
from hitparade.lake.reading import ReadableLake
from hitparade.ranking.columns import any_of
from hitparade.schemas.events import SPACES

# These are possessive and bounded, since Java's patterns recurse and a reject may be long.
_JSON_VALUE = r'("[^"\\]*+(?:\\.[^"\\]*+){0,1024}+"|-?\d++)'
_SIBLINGS = r"(?:[^{}]*+\{[^{}]*+\}){0,20}?[^{}]{0,5000}?"
_CELL_ENDS = (r'[,;\t|"]', r"""[\s,;|"':=&{}\[\]()<>]""")
_SHORT_NUMBER = r"^\s*\d{1,5}\s*$"
_AVRO_BYTES_SEARCHED = 20_000


def without_erased_rejects(rejects: DataFrame, lake: ReadableLake) -> DataFrame:
    if not (moderation := read_moderation(lake)).kept_out:
        return rejects
    return rejects.where(~names_erased(rejects, moderation, lake.deployment))


def names_erased(rejects: DataFrame, moderation: Moderation, deployment: Deployment) -> Column:
    """Tells whether a reject names a person who is kept out, as far as its text shows."""
    binary = F.when(F.col("reason").endswith("(raw is in base64)"), F.unbase64("raw"))
    cells = [F.col("cells")] if "cells" in rejects.columns else []
    text = F.make_valid_utf8(F.coalesce(*cells, binary.cast("string"), F.col("raw"), F.lit("")))
    unnamed = _unnamed_values(text, binary)
    fields = [*(deployment.fields[name] for name in ERASABLE), *mentioning_fields(deployment)]
    return any_of(
        has_any(F.concat(_json_values(text, field), unnamed), hashes, is_label=field.type == "label")
        for field in fields
        if (hashes := erased_in(field, moderation.kept_out))
    )


def has_erased_key(key: Column, moderation: Moderation) -> Column:
    """Tells whether a Kafka record's key is an erased id. A dead letter keeps the key, so it matters."""
    if not (hashes := {each for until in moderation.kept_out.values() for each in until}):
        return F.lit(False)
    is_theirs = has_any(F.array(F.make_valid_utf8(key.cast("string"))), hashes)
    return F.when(key.isNotNull(), is_theirs).otherwise(False)


def has_any(values: Column, hashes: Collection[str], *, is_label: bool = False) -> Column:
    """Tells whether one of an array's texts, once it is trimmed, has one of the hashes."""

    def hash_of(value: Column) -> Column:
        trimmed = F.btrim(F.coalesce(value, F.lit("")), F.lit(SPACES))
        return F.sha2(F.lower(trimmed) if is_label else trimmed, 256)

    return F.arrays_overlap(F.transform(values, hash_of), F.split(F.lit(",".join(hashes)), ","))


def _key_pattern(key: str) -> str:
    """A dotted key is written so, or stands inside its parent: `id` alone could be any object's."""
    flat = rf'"\s*+{re.escape(key)}\s*+"'
    *parents, last = map(re.escape, key.split("."))
    return rf'{flat}|"{parents[-1]}"\s*+:\s*+"?\{{{_SIBLINGS}"{last}"' if parents else flat


def _json_values(text: Column, field: Field) -> Column:
    """Finds the field's values in JSON, even if that is cut off or inside a string."""
    pattern = rf"(?iu)(?:{'|'.join(map(_key_pattern, field.keys))})\s*+:\s*+{_JSON_VALUE}"
    found = (
        F.regexp_extract_all(each, F.lit(pattern), 1)
        for each in (text, F.replace(text, F.lit('\\"'), F.lit('"')))
    )
    return F.transform(
        F.concat(*found), lambda value: F.get_json_object(F.concat(F.lit("["), value, F.lit("]")), "$[0]")
    )


def _unnamed_values(text: Column, binary: Column) -> Column:
    """Where nothing says which field a value is, any may be the id: cells, words, and Avro's strings."""
    none = F.array().cast("array<string>")
    cells = F.when(text.rlike(r'\{\s*+\\?"'), none).otherwise(
        F.concat(*(F.split(text, ends) for ends in _CELL_ENDS))
    )
    strings = _given(F.substring(binary, 1, _AVRO_BYTES_SEARCHED), _avro_strings)
    values = F.concat(cells, F.when(F.length(binary) > 0, strings).otherwise(none))
    # A short number is as likely someone else's quantity.
    return F.filter(values, lambda value: ~value.rlike(_SHORT_NUMBER))


def _avro_strings(message: Column) -> Column:
    """Avro writes twice a string's length before it, seven bits to a byte. Any byte may be such a length."""

    def byte(place: Column) -> Column:
        return F.conv(F.hex(F.substring(message, place, 1)), 16, 10).try_cast("integer")

    def string_after(place: Column) -> Column:
        is_long = byte(place) >= 128
        doubled = F.when(is_long, byte(place) - 128 + 128 * byte(place + 1)).otherwise(byte(place))
        start = place + 1 + is_long.cast("integer")
        length = F.shiftright(doubled, 1)
        string = F.try_validate_utf8(F.substring(message, start, length).cast("string"))
        return F.when((doubled % 2 == 0) & (length <= 1024), string)

    return F.transform(F.sequence(F.lit(1), F.length(message)), string_after)


def _given(value: Column, use: Callable[[Column], Column]) -> Column:
    """Computes the value once. Inside a function of an array's elements, Spark would do so for each."""
    return F.transform(F.array(value), use)[0]
