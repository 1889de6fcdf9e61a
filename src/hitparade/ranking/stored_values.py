"""Reads a stored column as a field, whose type may have changed since. Text can stand for any type."""

import re
from collections.abc import Mapping

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, DataType, TimestampType

from hitparade.config.model import Field
from hitparade.schemas.events import SPACES, SQL_TYPES


def stored_types(frame: DataFrame) -> dict[str, DataType]:
    """Returns the type of each column, by its name in lower case."""
    return {column.name.lower(): column.dataType for column in frame.schema}


def stored_field(stored: Mapping[str, DataType], field: Field) -> Column:
    """Reads the field's own column, which is null if the `stored_types` lack it."""
    if (kind := stored.get(field.name.lower())) is None:
        return F.lit(None).cast(SQL_TYPES[field.type])
    return as_field(F.col(field.name), kind, field)


def as_text(column: Column, stored: DataType) -> Column:
    """Returns a text from which `as_field` restores the value exactly."""
    if isinstance(stored, ArrayType):
        return F.to_json(column)
    if isinstance(stored, TimestampType):  # Without its offset, a time may occur twice as the clocks go back.
        return F.date_format(column, "yyyy-MM-dd HH:mm:ss.SSSSSSXXXXX")
    return column.cast("string")


def as_field(column: Column, stored: DataType, field: Field) -> Column:
    """Gives the column the field's type. What does not fit becomes null."""
    if not field.is_set:
        return as_single(column, stored).try_cast(SQL_TYPES[field.type])
    if isinstance(stored, ArrayType):
        return column
    text = as_text(column, stored)
    return F.coalesce(_listed(text), _cleaned(F.array(text), field))


def as_successor(column: Column, stored: DataType, field: Field) -> Column:
    """Works like `as_field` on the column of another field, whose values were cleaned by that one's rules."""
    value = as_field(column, stored, field)
    if field.is_set:
        return _cleaned(value, field)
    return F.lower(value) if field.type == "label" else value


def as_single(column: Column, stored: DataType) -> Column:
    """A set of one value gives that value, and a larger one none."""
    return F.when(F.size(column) == 1, F.get(column, 0)) if isinstance(stored, ArrayType) else column


def _listed(text: Column) -> Column:
    return F.when(text.startswith("["), F.from_json(text, SQL_TYPES["strings"]))


def _cleaned(values: Column, field: Field) -> Column:
    """Follows `events.sets`, for values that have passed the cleaner once."""
    values = F.array_compact(values)
    if field.mark:
        mark = re.escape(field.mark)
        values = F.flatten(F.transform(values, lambda value: F.split(value, mark)))
    values = F.transform(values, lambda value: F.btrim(value, F.lit(SPACES)))
    if field.value_type == "label":
        values = F.transform(values, lambda value: F.lower(value))
    values = F.array_distinct(F.array_remove(values, ""))
    return F.when(F.size(values) > 0, values)
