"""Finds the header of a table, which is the first row that names the item and time columns."""

from collections.abc import Iterable
from operator import itemgetter

import pyarrow as pa
import pyarrow.compute as pc

from hitparade.config.model import Deployment, Field, column_key
from hitparade.core.errors import InputError
from hitparade.events.arrays import by_spelling, one_by_one
from hitparade.events.files.plain_lines import PlainLines
from hitparade.events.files.rows import TextRow, missing_columns, row_schema
from hitparade.events.files.source import SourceFile

HEADER_WITHIN_LINES = 1000

_ASCII_SPACES = "".join(filter(str.isspace, map(chr, range(128))))


class Header:
    """Knows which cell of a row holds each of the deployment's sources."""

    def __init__(self, cells: list[str], source: SourceFile, deployment: Deployment) -> None:
        keys = [column_key(cell) for cell in cells]
        self._source = source
        self._deployment = deployment
        self.width = len(cells)
        self._keys = set(keys) - {""}
        self.positions = dict[str, int]()
        for name, field in deployment.sources.items():
            if key := next((key for key in field.keys if key in keys), None):
                if keys.count(key) > 1:
                    raise InputError(f"{source.path}: two columns are named '{key}'; rename or remove one")
                self.positions[name] = keys.index(key)
        self._pick = itemgetter(*(self.positions.get(name, -1) for name in deployment.sources))

    def is_replaced_by(self, cells: list[str]) -> bool:
        """Tells whether a row is another header, as in files that were joined end to end."""
        return column_key(cells[0]) in self._keys and not lacking(cells, self._source, self._deployment)

    def may_be_among(self, first_cells: pa.Array) -> bool:
        """Tells whether any of these rows starts as another header would."""
        usual = (pc.string_is_ascii, lambda texts: pc.ascii_lower(pc.ascii_trim(texts, _ASCII_SPACES)))
        keys = by_spelling(first_cells, [usual], one_by_one(column_key, pa.string()))
        return bool(pc.is_in(keys, pa.array(self._keys, pa.string())).true_count)

    def rows(self, first_number: int, lines: PlainLines) -> pa.RecordBatch:
        count = len(lines.raw)
        origin = [pa.arange(first_number, first_number + count), lines.raw, pa.nulls(count, pa.string())]
        cells = self._pick([*lines.columns, pa.repeat("", count)])
        return pa.record_batch([*origin, *cells], schema=row_schema(self._deployment.sources))

    def row(self, number: int, raw: str, cells: list[str]) -> TextRow:
        """Pads `cells`. One empty cell more at the end stands in for the columns that the file lacks."""
        if len(cells) < self.width:
            cells += [""] * (self.width - len(cells))
        cells.append("")
        return (number, raw, None, *self._pick(cells))


def lacking(cells: list[str], source: SourceFile, deployment: Deployment) -> list[str]:
    """Returns the required fields that neither the cells nor the file's folders name. A header lacks none."""
    keys = {*map(column_key, cells), *source.partitions}

    def is_named(field: Field) -> bool:
        has_parts = field.parts and keys.issuperset(map(column_key, field.parts))
        return bool(has_parts) or not keys.isdisjoint(field.keys)

    return [name for name in deployment.required_fields if not is_named(deployment.fields[name])]


def no_header(rows: Iterable[list[str]], source: SourceFile, deployment: Deployment) -> InputError:
    """Names the columns of the row that comes closest."""
    closest = min(rows, key=lambda cells: (len(lacking(cells, source, deployment)), -len(cells)), default=[])
    return missing_columns(source, lacking(closest, source, deployment), closest, deployment)
