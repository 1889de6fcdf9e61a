"""Measures each part of an .xlsx before openpyxl reads it, since a small file can unpack to fill the memory.

openpyxl reads a sheet a row at a time, and the shared texts one at a time. It holds all else whole.
"""

import zipfile
from contextlib import suppress
from typing import IO, Any, NamedTuple, NoReturn
from xml.parsers import expat

MOST_ROWS = 1 << 20
"""Excel allows a sheet this many rows."""
LARGEST_ROW = 10_000_000

_MB = 1_000_000
_LARGEST_SHARED_TEXTS = 300 * _MB
_LARGEST_REST = 50 * _MB
_MOST_OTHER_ELEMENTS = 1_000_000
_CHUNK = 1 << 18
_MAIN = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"


class TooLarge(Exception):
    """Says which limit a part is over. openpyxl would replace a ValueError with a message of its own."""


class _Records(NamedTuple):
    """Describes the elements of a part that are read one at a time."""

    tag: str
    one: str
    many: str
    most: int


_ROWS = _Records(f"{_MAIN} row", "a row", "rows", MOST_ROWS)
_SHARED_TEXTS = _Records(f"{_MAIN} si", "a cell's text", "texts", 10_000_000)
_RECORDS_BY_ROOT = {f"{_MAIN} worksheet": _ROWS, f"{_MAIN} sst": _SHARED_TEXTS}


class BoundedArchive(zipfile.ZipFile):
    """Measures only the parts that are opened, so pictures and pivot caches may be of any size."""

    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file)
        self._measured: set[object] = set()

    def open(self, name: Any, *arguments: Any, **options: Any) -> IO[bytes]:
        if name not in self._measured:
            with super().open(name) as part:
                _Meter(name).measure(part)
            self._measured.add(name)
        return super().open(name, *arguments, **options)

    def read(self, name: Any, pwd: bytes | None = None) -> bytes:
        with self.open(name) as part:
            content = part.read(_LARGEST_REST + 1)
        if len(content) > _LARGEST_REST:
            raise TooLarge(f"in {name}, the content takes over {_LARGEST_REST // _MB} MB")
        return content


class _Meter:
    def __init__(self, name: str) -> None:
        self._name = name
        self._parser = expat.ParserCreate(namespace_separator=" ")
        self._parser.StartDoctypeDeclHandler = self._on_document_type
        self._parser.StartElementHandler = self._on_root
        self._kind = _ROWS
        self._tag: str | None = None
        self._open_records = 0
        self._record_start = 0
        self._records = 0
        self._record_bytes = 0
        self._other_elements = 0

    def measure(self, part: IO[bytes]) -> None:
        position = 0
        with suppress(expat.ExpatError):  # A picture is no XML, and openpyxl reports a damaged part.
            while chunk := part.read(_CHUNK):
                self._parser.Parse(chunk)
                position += len(chunk)
                self._check(position)

    def _on_document_type(self, *_: object) -> None:
        """Refuses it, since its entities could multiply the text and no spreadsheet program writes one."""
        self._refuse("there is a document type declaration")

    def _on_root(self, tag: str, _: object) -> None:
        if kind := _RECORDS_BY_ROOT.get(tag):
            self._kind = kind
            self._tag = kind.tag
        self._parser.StartElementHandler = self._on_start
        self._parser.EndElementHandler = self._on_end

    def _on_start(self, tag: str, _: object) -> None:
        if tag == self._tag:
            if not self._open_records:
                self._record_start = self._parser.CurrentByteIndex
            self._open_records += 1
        elif not self._open_records:
            self._other_elements += 1

    def _on_end(self, tag: str) -> None:
        if tag == self._tag:
            self._open_records -= 1
            if not self._open_records:
                self._records += 1
                self._record_bytes += self._record_size(self._parser.CurrentByteIndex)

    def _record_size(self, position: int) -> int:
        size = position - self._record_start
        if size > LARGEST_ROW:
            self._refuse(f"{self._kind.one} takes over {LARGEST_ROW // _MB} MB")
        return size

    def _check(self, position: int) -> None:
        unfinished = self._record_size(position) if self._open_records else 0
        if position - self._parser.CurrentByteIndex > LARGEST_ROW:  # The parser holds a tag until its end.
            self._refuse(f"a tag or a comment takes over {LARGEST_ROW // _MB} MB")
        if self._records > self._kind.most:
            self._refuse(f"there are over {self._kind.most:,} {self._kind.many}")
        if self._kind is _SHARED_TEXTS and position > _LARGEST_SHARED_TEXTS:
            self._refuse(f"the cells' texts take over {_LARGEST_SHARED_TEXTS // _MB} MB")
        if position - self._record_bytes - unfinished > _LARGEST_REST:
            self._refuse(f"what is not a cell takes over {_LARGEST_REST // _MB} MB")
        if self._other_elements > _MOST_OTHER_ELEMENTS:
            self._refuse(f"there are over {_MOST_OTHER_ELEMENTS:,} elements that are not cells")

    def _refuse(self, problem: str) -> NoReturn:
        raise TooLarge(f"in {self._name}, {problem}")
