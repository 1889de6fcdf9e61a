"""Stands for a folder, on a disk or in a bucket."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from hitparade.core.errors import InputError


@dataclass(frozen=True)
class S3Folder:
    key: str
    """This is the bucket, followed by the path in it."""

    @property
    def bucket(self) -> str:
        return self.key.partition("/")[0]

    @property
    def path(self) -> str:
        return self.key.partition("/")[2]

    def __truediv__(self, name: str) -> "S3Folder":
        return S3Folder(f"{self.key}/{name}")

    def __str__(self) -> str:
        return f"s3a://{self.key}"


Folder: TypeAlias = Path | S3Folder


def parse_folder(text: str, called: str, base: Path | None = None) -> Folder:
    """Reads a path or a URL. A relative path starts from `base`, or else from the working directory."""
    text = text.removeprefix("file://")
    if "://" not in text:
        return Path(base or "", Path(text).expanduser()).absolute()
    # Hadoop and deltalake escape other characters differently.
    if not (match := re.fullmatch(r"s3a?://([a-z0-9][a-z0-9.-]*(?:/[\w=-][\w.=-]*)*)/?", text, re.ASCII)):
        raise InputError(
            f"{called} is {text}, but it must be a folder or s3://BUCKET/PATH, "
            "with letters, digits and _.=- in the path"
        )
    return S3Folder(match[1])


def spark_url(place: Folder) -> str:
    """Spells out the scheme, since a Hadoop configuration may take a bare path for one on HDFS."""
    return f"file://{place.absolute()}" if isinstance(place, Path) else str(place)


def location_of(folder: Folder) -> str:
    """Returns the same text, however the path to it was written."""
    return str(folder.resolve() if isinstance(folder, Path) else folder)
