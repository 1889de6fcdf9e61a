"""Lists, copies and deletes files that belong to no Delta table, on a disk or in a bucket."""

import mimetypes
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from hitparade.core.clock import Instant, to_instant
from hitparade.core.folders import Folder, S3Folder
from hitparade.core.s3 import reaching


class LooseFile(NamedTuple):
    name: str
    """This is its path from the folder that was listed."""
    size: int
    modified: Instant


def list_files(folder: Folder) -> Iterator[LooseFile]:
    """Yields the files at any depth, and none if there is no such folder."""
    if isinstance(folder, Path):
        for path in folder.rglob("*"):
            with suppress(FileNotFoundError):
                if path.is_file():
                    status = path.stat()
                    yield LooseFile(str(path.relative_to(folder)), status.st_size, status.st_mtime_ns // 1000)
        return
    prefix = folder.path and f"{folder.path}/"
    with reaching(folder) as s3:
        for page in s3.get_paginator("list_objects_v2").paginate(Bucket=folder.bucket, Prefix=prefix):
            for each in page.get("Contents", ()):
                if not each["Key"].endswith("/"):
                    name = each["Key"].removeprefix(prefix)
                    yield LooseFile(name, each["Size"], to_instant(each["LastModified"]))


def store_file(file: Path, place: Folder) -> None:
    if isinstance(place, Path):
        place.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, place)
        return
    kind = mimetypes.guess_type(file)[0] or "application/octet-stream"  # A browser shows a page by this.
    with reaching(place) as s3:
        s3.upload_file(str(file), place.bucket, place.path, ExtraArgs={"ContentType": kind})


def fetch_file(place: S3Folder, file: Path) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    with reaching(place) as s3:
        s3.download_file(place.bucket, place.path, str(file))


def delete_file(place: Folder) -> None:
    if isinstance(place, Path):
        place.unlink(missing_ok=True)
        return
    with reaching(place) as s3:
        s3.delete_object(Bucket=place.bucket, Key=place.path)


def delete_folder(folder: Folder) -> None:
    if isinstance(folder, Path):
        shutil.rmtree(folder, ignore_errors=True)
        return
    for file in list(list_files(folder)):
        delete_file(folder / file.name)
