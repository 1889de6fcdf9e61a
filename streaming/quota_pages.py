"""How many events each group of a limit has had, in sorted files that an executor moves forward.

A file holds the steps in its name. A step reads earlier files and adds one, so Spark can run its task again.
"""

import uuid
from pathlib import Path

import numpy as np

from hitparade.charts.totals import Numbers


def count_in(folder: Path, step: int, hashes: Numbers, counts: Numbers) -> Numbers:
    """Adds the counts, and returns those before. `hashes` is in order, and has none twice."""
    folder.mkdir(parents=True, exist_ok=True)
    pages, before = _pages_before(folder, step), np.zeros(len(hashes), np.int64)
    for _, page in pages:
        nearest = np.minimum(np.searchsorted(page[0], hashes), page.shape[1] - 1)
        before += np.where(page[0].take(nearest) == hashes, page[1].take(nearest), 0)
    first, new = step, np.stack([hashes, counts])
    while pages and pages[-1][1].shape[1] <= 2 * new.shape[1]:  # so that the pages stay few
        first, page = pages.pop()
        both = np.concatenate([page, new], axis=1)
        both = both.take(np.argsort(both[0], kind="stable"), axis=1)
        starts = np.flatnonzero(np.concatenate([[True], both[0, 1:] != both[0, :-1]]))
        new = np.stack([both[0].take(starts), np.add.reduceat(both[1], starts)])
    draft = folder / f"{uuid.uuid4().hex}.draft"
    with draft.open("wb") as file:
        np.save(file, new)
    draft.replace(folder / f"{first}-{step}.npy")
    return before


def _pages_before(folder: Path, step: int) -> list[tuple[int, Numbers]]:
    """With their first steps, oldest first. Those that a later one has taken in are deleted."""
    spans = [(int(a), int(b)) for a, b in (file.stem.split("-") for file in folder.glob("*.npy"))]
    pages, reached = [], 0
    for first, last in sorted(spans, key=lambda span: (span[0], -span[1])):
        file = folder / f"{first}-{last}.npy"
        if last <= reached:
            file.unlink(missing_ok=True)
        elif last < step:
            pages.append((first, np.load(file, mmap_mode="r")))
            reached = last
    return pages
