"""Keeps the download cache."""

import shutil
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from hitparade.core.console import progress
from hitparade.core.home import cache_folder


def cached(name: str, what: str, fetch: Callable[[Path, Callable[[str], None]], None]) -> Path:
    """Returns the cache's folder `name`, which `fetch` fills the first time, reporting its progress."""
    folder = cache_folder() / name
    complete = folder / ".complete"
    if complete.exists():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with progress(f"Downloading {what} (once)") as report, FileLock(f"{folder}.lock"):
        if not complete.exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            fetch(folder, report)
            complete.touch()
    return folder
