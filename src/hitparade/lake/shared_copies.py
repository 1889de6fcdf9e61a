"""Hands a file of the driver's to executors on other machines, by way of the lake."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from hitparade.core.clock import DAY, now
from hitparade.core.errors import UnavailableError
from hitparade.core.folders import Folder
from hitparade.lake.loose_files import delete_file, list_files, store_file

STAGING = "_staging"


@contextmanager
def shared_copy(file: Path, tables: Folder) -> Iterator[tuple[Folder, str]]:
    """Yields the folder and the name of the copy."""
    folder = tables / STAGING
    name = f"{uuid.uuid4().hex}{file.suffix}"
    try:
        store_file(file, folder / name)
        yield folder, name
    finally:
        with suppress(UnavailableError):  # The nightly run deletes what is left.
            delete_file(folder / name)


def delete_abandoned_copies(tables: Folder) -> None:
    for file in list(list_files(tables / STAGING)):
        if file.modified < now() - DAY:
            delete_file(tables / STAGING / file.name)
