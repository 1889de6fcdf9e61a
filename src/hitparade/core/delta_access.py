"""Reaches a folder with `deltalake`, which is imported only when it is needed."""

import re
from pathlib import Path
from typing import Any

from hitparade.core.errors import UnavailableError
from hitparade.core.folders import Folder


def has_table(folder: Folder) -> bool:
    if isinstance(folder, Path):
        return (folder / "_delta_log").is_dir()
    from deltalake import DeltaTable
    from deltalake.exceptions import DeltaError

    try:
        return DeltaTable.is_deltatable(str(folder), storage_options(folder))
    except (DeltaError, OSError) as error:
        cause = " ".join(re.sub(r"\x1b\[\d+m|↳", "", str(error)).split())[:600]
        raise UnavailableError(
            f"Cannot read {folder}: {cause}. Check the bucket and the AWS_ variables."
        ) from None


def files_of(folder: Folder) -> Any:
    """Returns a PyArrow file system with the folder as its root. It signs in as the tables do."""
    from hitparade.core.storage import files_at

    return files_at(str(folder), storage_options(folder))


def storage_options(folder: Folder) -> dict[str, str] | None:
    if isinstance(folder, Path):
        return None
    from hitparade.core.s3 import deltalake_options

    return deltalake_options()
