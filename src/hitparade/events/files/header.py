"""The header of a table: the first row that names the item and time columns."""

from collections.abc import Iterable
from operator import itemgetter

from hitparade.config.model import Deployment, column_key
from hitparade.core.errors import InputError
from hitparade.events.files.rows import missing_columns
from hitparade.events.files.source import SourceFile

HEADER_WITHIN_LINES = 1000


class Header:
    def __init__(self, cells: list[str], source: SourceFile, deployment: Deployment) -> None:
        keys = [column_key(cell) for cell in cells]
        self.width = len(cells)
        self.keys = set(keys) - {""}
        self.positions = dict[str, int]()
        for name, field in deployment.fields.items():
            if key := next((key for key in field.keys if key in keys), None):
                if keys.count(key) > 1:
                    raise InputError(f"{source.path}: two columns are named '{key}'; rename or remove one")
                self.positions[name] = keys.index(key)
        # Each row gets one empty cell more, which stands in for the columns that the file lacks.
        self.pick = itemgetter(*(self.positions.get(name, -1) for name in deployment.fields))


def lacking(cells: list[str], deployment: Deployment) -> list[str]:
    keys = set(map(column_key, cells))
    return [name for name in deployment.required_fields if keys.isdisjoint(deployment.fields[name].keys)]


def no_header(rows: Iterable[list[str]], source: SourceFile, deployment: Deployment) -> InputError:
    """Names the columns of the row that comes closest."""
    closest = min(rows, key=lambda cells: (len(lacking(cells, deployment)), -len(cells)), default=[])
    return missing_columns(source, lacking(closest, deployment), closest, deployment)
