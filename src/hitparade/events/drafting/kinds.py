"""Gives each column a type that all of its values can be read as."""

from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from hitparade.config.model import FieldType
from hitparade.events.columns import read_column, trimmed
from hitparade.events.drafting.column import SampleColumn
from hitparade.events.drafting.times import plain_deployment
from hitparade.events.drafting.vocabulary import CODE, DIMENSIONS
from hitparade.events.files.amounts import MARK_EVIDENCE, Amounts, with_decimal_point
from hitparade.events.values import NO_VALUE

NUMBERS = ("integer", "decimal")
_MOST_LABELS = 300
_LONGEST_LABEL = 60


class Kinds(NamedTuple):
    types: dict[SampleColumn, FieldType]
    decimal_mark: str | None
    """This is None where the readers will find it themselves."""
    is_mark_shown: bool


def find_kinds(columns: Sequence[SampleColumn], separator: str | None) -> Kinds:
    amounts = {column: _given(column) for column in columns if _may_be_number(column)}
    mark = None
    signs = set[str]()
    if separator:  # Only a table's numbers may have currencies, brackets and marks between thousands.
        amounts = {column: Amounts().plain(values) for column, values in amounts.items()}
        mark, signs = _decimal_mark(list(amounts.values()), separator)
    numbers = {column: _number_type(values, mark) for column, values in amounts.items()}
    types = {column: numbers.get(column) or _other_type(column) for column in columns}
    is_stated = signs - {"point"} or (signs and separator == ";")
    return Kinds(types, mark if is_stated else None, mark in signs)


def _given(column: SampleColumn) -> pa.Array:
    return column.distinct.filter(pc.invert(pc.is_in(pc.ascii_lower(column.distinct), pa.array(NO_VALUE))))


def _may_be_number(column: SampleColumn) -> bool:
    is_code = column.is_named(CODE) or column.has(r"^0\d")
    return not is_code and column.has(r"\d") and not column.has(r"\d[:/]\d|[A-Za-z]{5}")


def _decimal_mark(amounts: list[pa.Array], separator: str) -> tuple[str, set[str]]:
    """Returns the mark that reads the most columns, and the signs of a mark that the numbers show."""
    marks = ("comma", "point") if separator == ";" else ("point", "comma")
    read = {mark: [values for values in amounts if _number_type(values, mark)] for mark in marks}
    numbers = pa.chunked_array([*read["point"], *read["comma"]], pa.string()).combine_chunks()
    signs = {
        sign for sign, look in MARK_EVIDENCE.items() if pc.match_substring_regex(numbers, look).true_count
    }
    return max(marks, key=lambda mark: (mark in signs, len(read[mark]))), signs


def _number_type(values: pa.Array, mark: str | None) -> FieldType | None:
    texts = trimmed(with_decimal_point(values, mark) if mark else values)
    # A price of 12.00 is whole only by chance.
    has_fraction = pc.match_substring(texts, ".").true_count
    kinds: list[FieldType] = ["decimal"] if has_fraction else ["integer", "decimal"]
    return next((kind for kind in kinds if not read_column(texts, kind, plain_deployment()).null_count), None)


def _other_type(column: SampleColumn) -> FieldType:
    if column.has_only("(?i:true|false|yes|no|na|null)") and len(_given(column)):
        return "boolean"
    is_dimension = column.rank(DIMENSIONS) < len(DIMENSIONS)
    most = _MOST_LABELS if is_dimension else min(_MOST_LABELS, column.filled // 2)
    is_label = len(column.distinct) <= most and column.longest <= _LONGEST_LABEL
    return "label" if is_label and (is_dimension or not column.is_named(CODE)) else "string"
