"""Tells what kind a file is, and opens it as bytes or as text. A Delta table counts as one file."""

import gzip
import hashlib
import io
import json
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from pathlib import Path
from typing import IO, Literal, TextIO, TypeAlias, cast

from hitparade.config.model import DEFAULT_ENCODING
from hitparade.config.spelling import short_hash
from hitparade.core.errors import InputError
from hitparade.core.folders import Folder
from hitparade.events.files.delta import table_version
from hitparade.events.files.folders import partition_values

FileKind: TypeAlias = Literal["delta", "parquet", "json lines", "json values", "delimited", "workbook"]

_CHUNK = 1 << 20
_LONGEST_LINE_MB = 64
_SAMPLE_LINES = 20
_DIGEST_LENGTH = 20
_UNSUPPORTED = {
    b"\xd0\xcf\x11\xe0": "an .xls workbook, or one with a password; save it as .xlsx or CSV",
    b"\x28\xb5\x2f\xfd": "compressed with zstd; use gzip or no compression",
    b"\xfd7zXZ": "compressed with xz; use gzip or no compression",
    b"Obj\x01": "an Avro container; convert it to JSON Lines or Parquet",
    b"BZh91AY": "compressed with bzip2; use gzip or no compression",
}
_MARKED_ENCODINGS = ("utf-8-sig", "utf-16", "utf-32")
"""`json.detect_encoding` gives these for a byte-order mark. Its other answers are guesses."""


def source_name(place: Folder) -> str:
    """Returns the file's name as `log_source` spells it."""
    return f"file:{place.absolute() if isinstance(place, Path) else place}".encode(errors="replace").decode()


@dataclass(frozen=True)
class SourceFile:
    path: Path
    kind: FileKind
    encoding: str
    content_digest: str
    """This is a hash of the unpacked content, so that a renamed or gzipped copy is the same file."""
    partitions: Mapping[str, str | None] = field(default_factory=dict)
    """Holds the columns that its folders' names give, as `country=us` does."""

    @property
    def digest(self) -> str:
        """Returns a hash of all that it holds. The same rows in another partition are other events."""
        if not self.partitions:
            return self.content_digest
        return short_hash(json.dumps([self.content_digest, self.partitions], sort_keys=True), _DIGEST_LENGTH)

    @property
    def is_json(self) -> bool:
        return self.kind in ("json lines", "json values")

    @classmethod
    def inspect(cls, path: Path, encoding: str = DEFAULT_ENCODING) -> "SourceFile":
        if path.is_dir():
            return cls(path, "delta", encoding, short_hash(table_version(path), _DIGEST_LENGTH))
        digest = hashlib.sha256()
        with _open_bytes(path) as file:
            chunk = start = file.read(_CHUNK)
            for signature, problem in _UNSUPPORTED.items():
                if start.startswith(signature):
                    raise InputError(f"{path}: the file is {problem}")
            if (marked := json.detect_encoding(start)) in _MARKED_ENCODINGS:
                encoding = marked
            kind = _kind(path, start, encoding)
            has_lines = kind in ("delimited", "json lines")
            unbroken = 0
            while chunk:
                unbroken = unbroken + 1 if has_lines and b"\n" not in chunk and b"\r" not in chunk else 0
                if unbroken > _LONGEST_LINE_MB:
                    raise InputError(f"{path}: a line may be {_LONGEST_LINE_MB} MB long at most")
                digest.update(chunk)
                chunk = file.read(_CHUNK)
        return cls(path, kind, encoding, digest.hexdigest()[:_DIGEST_LENGTH], partition_values(path))

    def continues_line(self, size: int, digests: Collection[str]) -> bool:
        """Says whether its first `size` bytes are a file with one of the digests, and end within a line.

        Only a table's line can be cut off and still be read.
        """
        if self.kind != "delimited" or not size:
            return False
        digest = hashlib.sha256()
        last = b""
        with self.open_bytes() as file:
            for start in range(0, size, _CHUNK):
                digest.update(last := file.read(min(_CHUNK, size - start)))
            # UTF-16 and UTF-32 pad a line break with zeros.
            around = last.rstrip(b"\0")[-1:] + file.read(4).lstrip(b"\0")[:1]
        is_known = replace(self, content_digest=digest.hexdigest()[:_DIGEST_LENGTH]).digest in digests
        return is_known and len(around) == 2 and not set(around) & set(b"\r\n")

    def open_bytes(self) -> IO[bytes]:
        return _open_bytes(self.path)

    @contextmanager
    def open_text(self, newline: str) -> Iterator[TextIO]:
        try:
            with self._text("strict", newline) as text:
                yield text
        except UnicodeDecodeError:
            name = self.encoding.removesuffix("-sig").upper()
            raise InputError(
                f"{self.path}: line {self._first_misfit()} is not {name}. "
                "Mend that line, or name the file's encoding in the deployment, as in "
                "`encoding: windows-1252`. For `init`, use --encoding."
            ) from None

    def _text(self, errors: str, newline: str) -> TextIO:
        return io.TextIOWrapper(self.open_bytes(), self.encoding, errors, newline)

    def _first_misfit(self) -> int:
        """Finds the first line that does not fit the encoding. Python's error does not say which it is."""
        with self._text("replace", "") as marked, self._text("ignore", "") as dropped:
            lines = enumerate(zip_longest(marked, dropped), start=1)
            return next(number for number, (one, other) in lines if one != other)


def _open_bytes(path: Path) -> IO[bytes]:
    with path.open("rb") as file:
        is_gzipped = file.read(2) == b"\x1f\x8b"
    return cast(IO[bytes], gzip.open(path)) if is_gzipped else path.open("rb")


def _kind(path: Path, start: bytes, encoding: str) -> FileKind:
    if start.startswith(b"PAR1"):
        return "parquet"
    if start.startswith(b"PK\x03\x04"):
        return "workbook"
    text = start.decode(encoding, errors="replace").lstrip()
    if text[:200].count("\0") > 10:
        raise InputError(f"{path}: the file is not text, or is UTF-16 and needs `encoding: utf-16-le`")
    lines = [
        line.rstrip()
        for line in re.split(r"\r\n?|\n", text, maxsplit=_SAMPLE_LINES)[:_SAMPLE_LINES]
        if line.strip()
    ]
    is_one_long_list = len(start) == _CHUNK and len(lines) == 1 and re.match(r"\{[^\[]*\[\s*\{", text)
    if is_one_long_list or re.match(r"\[\s*(\{|\]|$)", text):
        return "json values"
    if text.startswith("{") and re.match(r'\{\s*"[^\[]*\[[ \t]*[\r\n]', text) and not lines[0].endswith("}"):
        return "json values"  # An object wraps a list, whose elements may each be on a line.
    # Any line may decide, since a log may begin with a banner, or with a line that is cut off.
    if any(re.fullmatch(r'\{\s*".*\}', line) for line in lines):
        return "json lines"
    if text.startswith("{"):
        return "json values" if lines[0].endswith(("{", "[", ",")) else "json lines"
    return "delimited"
