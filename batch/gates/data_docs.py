"""Keeps the gates' reports in the lake."""

import tempfile
from collections.abc import Callable
from pathlib import Path

from hitparade.core.folders import Folder
from hitparade.lake.loose_files import delete_folder, list_files, store_file

_SITES_KEPT = 48  # Each takes 4 MB.


def store_site(render: Callable[[Path], None], sites: Folder, name: str) -> Folder:
    """Stores what `render` writes to a folder, and returns its first page. The oldest sites are deleted."""
    by_age = sorted(list_files(sites), key=lambda file: -file.modified)
    found = dict.fromkeys(file.name.partition("/")[0] for file in by_age)
    others = [each for each in found if each.endswith("Z") and each != name]
    for old in (name, *others[_SITES_KEPT - 1 :]):
        delete_folder(sites / old)
    with tempfile.TemporaryDirectory() as scratch:
        render(Path(scratch))
        for file in list_files(Path(scratch)):
            store_file(Path(scratch, file.name), sites / name / file.name)
    return sites / name / "index.html"
