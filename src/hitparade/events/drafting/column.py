"""Holds one column of a sample, and answers questions about its name and its values."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

_NEARLY_ALL = 0.9
_FIRST_VALUES = 200


def words(name: str) -> str:
    """Spells `Unit Price`, `unitPrice` and `unit.price` alike, as unit_price."""
    return "_".join(re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()))


def has_word(pattern: str, name: str) -> bool:
    return bool(re.search(f"(?:^|_)(?:{pattern})(?:_|$)", words(name)))


@dataclass(frozen=True, eq=False)
class SampleColumn:
    name: str
    texts: pa.Array
    """These are trimmed, and an empty cell is null."""
    short_name: str
    """This is the name without the path of an envelope, which says nothing about the values."""

    @cached_property
    def distinct(self) -> pa.Array:
        return self.texts.drop_null().unique()

    @cached_property
    def first_values(self) -> list[str]:
        return [text[:200] for text in self.distinct[:_FIRST_VALUES].to_pylist()]

    @cached_property
    def longest(self) -> int:
        return int(pc.max(pc.utf8_length(self.distinct)).as_py() or 0)

    @property
    def gaps(self) -> int:
        return int(self.texts.null_count)

    @property
    def filled(self) -> int:
        return len(self.texts) - self.gaps

    @property
    def is_nearly_unique(self) -> bool:
        return len(self.distinct) > _NEARLY_ALL * self.filled

    def is_named(self, pattern: str) -> bool:
        return bool(re.fullmatch(pattern, words(self.short_name)))

    def mentions(self, pattern: str) -> bool:
        return has_word(pattern, self.short_name)

    def rank(self, patterns: Sequence[str]) -> int:
        """Returns the position of the first pattern that the name matches, or else their number."""
        return next((n for n, pattern in enumerate(patterns) if self.is_named(pattern)), len(patterns))

    def has(self, pattern: str) -> bool:
        return bool(pc.match_substring_regex(self.distinct, pattern).true_count)

    def has_only(self, pattern: str) -> bool:
        matches = pc.match_substring_regex(self.distinct, f"^(?:{pattern})$")
        return bool(0 < matches.true_count == len(matches))


def named(columns: Iterable[SampleColumn], *patterns: str) -> list[SampleColumn]:
    """Returns the columns whose names match, with those of the earlier patterns first."""
    matching = (column for column in columns if column.rank(patterns) < len(patterns))
    return sorted(matching, key=lambda column: column.rank(patterns))


def combinations(arrays: Iterable[pa.Array]) -> int:
    """Counts the different rows that the arrays make side by side."""
    table = pa.table({str(number): array for number, array in enumerate(arrays)})
    return len(table.group_by(table.column_names).aggregate([]))
