"""Loads the files that have landed in the source folder since the last look, as `load` would."""

import tempfile
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from pyspark.sql import SparkSession

from hitparade.config.source import SourceSettings
from hitparade.core.clock import SECOND, now
from hitparade.core.console import warn
from hitparade.core.errors import InputError
from hitparade.core.folders import Folder
from hitparade.events.files.source import SourceFile
from hitparade.events.files.staging import NoRowsError, stage
from hitparade.ingest.loading import Loaded, load_files
from hitparade.ingest.sifting import loaded_digests, sift
from hitparade.lake.landed import Landed, forget_landed, list_source_folder, read_landed, record_landed
from hitparade.lake.loose_files import LooseFile, fetch_file
from hitparade.lake.tables import Lake
from hitparade.runtime.spark.retries import with_retries

_FILES_AT_ONCE = 500
_BYTES_AT_ONCE = 1_000_000_000


class Landing:
    """Its first look also tries the refused files again, since the deployment may have been mended."""

    def __init__(self, spark: SparkSession, lake: Lake, source: SourceSettings) -> None:
        self._spark = spark
        self._lake = lake
        self._source = source
        self._folder = source.place
        self._tries_refused = True
        self._unfinished: set[str] = set()

    def take(self, pause: Callable[[float], object]) -> Generator[Loaded, None, None]:
        """Loads what is new, and yields each append. `pause` waits for some seconds."""
        lake = self._lake
        found = list_source_folder(self._folder)
        if gone := [p for p, file in read_landed(lake).items() if file.is_refused and p not in found]:
            with lake.lock("load"):
                forget_landed(lake, gone)
        for files in _in_loads(self._finished(self._new(found), pause)):
            with lake.lock("load"):
                if files := self._uncut(self._new(files)):  # Another job may have been quicker.
                    yield from self._load_or_split(files)
        self._tries_refused = False

    def _new(self, files: Mapping[str, LooseFile]) -> dict[str, LooseFile]:
        known = read_landed(self._lake)

        def is_new(file: LooseFile, seen: Landed | None) -> bool:
            if seen is None or not seen.is_as(file):
                return True
            return seen.is_refused and self._tries_refused

        return {place: file for place, file in files.items() if is_new(file, known.get(place))}

    def _finished(
        self, files: dict[str, LooseFile], pause: Callable[[float], object]
    ) -> dict[str, LooseFile]:
        """Leaves out the files that are still being written. An object in a bucket appears whole."""
        quiet_for = self._source.quiet_for
        latest = max((file.modified for file in files.values()), default=0)
        if not isinstance(self._folder, Path) or latest < now() - quiet_for:
            return files
        pause(min(latest + quiet_for - now(), quiet_for) / SECOND)
        again = list_source_folder(self._folder)
        finished = {place: file for place, file in files.items() if again.get(place) == file}
        for place in files.keys() - finished.keys() - self._unfinished:
            warn(f"{place} is still being written, so it is left until it has been quiet for a while")
        self._unfinished = files.keys() - finished.keys()
        return finished

    def _uncut(self, files: dict[str, LooseFile]) -> dict[str, LooseFile]:
        """Refuses the files whose writer paused within a line for so long that half of it was taken."""
        lake = self._lake
        known = read_landed(lake)
        sizes = {p: known[p].size for p, file in files.items() if p in known and known[p].size < file.size}
        if not (sizes and isinstance(folder := self._folder, Path)):
            return files
        digests = loaded_digests(lake.folder, lake.deployment)
        cut = {}
        for place, size in sizes.items():
            with suppress(InputError, OSError):  # The load says what is wrong with it.
                if SourceFile.inspect(folder / files[place].name).continues_line(size, digests):
                    cut[place] = Landed(size, files[place].modified, is_refused=True)
        for place in cut:
            warn(f"{place} was taken while a line was half written: run `hitparade load --replace` on it")
        record_landed(lake, cut)
        return {place: file for place, file in files.items() if place not in cut}

    def _load_or_split(self, files: dict[str, LooseFile]) -> Iterator[Loaded]:
        """A file that is refused must not hold up the others, so a refused load is tried in halves."""
        is_refused = False
        loaded = None
        try:
            loaded = self._load(files)
        except NoRowsError:
            pass
        except InputError as error:
            if half := len(files) // 2:
                pairs = list(files.items())
                yield from self._load_or_split(dict(pairs[:half]))
                yield from self._load_or_split(dict(pairs[half:]))
                return
            warn(f"{next(iter(files))} is refused until it changes: {error}")
            is_refused = True
        record_landed(self._lake, {p: Landed(x.size, x.modified, is_refused) for p, x in files.items()})
        if loaded:
            yield loaded

    def _load(self, files: Mapping[str, LooseFile]) -> Loaded | None:
        lake = self._lake
        known = loaded_digests(lake.folder, lake.deployment)
        with (
            _on_disk(self._folder, [file for file in files.values() if file.size]) as origins,
            stage(list(origins), lake.deployment, lake.folder, known, origins) as staged,
        ):
            sifted = sift(staged, lake.deployment, lake, self._source.overlap)
            return (
                with_retries(lambda: load_files(self._spark, staged, lake, sifted)) if staged.rows else None
            )


def _in_loads(files: Mapping[str, LooseFile]) -> Iterator[dict[str, LooseFile]]:
    load: dict[str, LooseFile] = {}
    for place, file in files.items():
        load[place] = file
        if len(load) == _FILES_AT_ONCE or sum(each.size for each in load.values()) >= _BYTES_AT_ONCE:
            yield load
            load = {}
    if load:
        yield load


@contextmanager
def _on_disk(folder: Folder, files: list[LooseFile]) -> Iterator[dict[Path, Folder]]:
    """Yields where each file can be read, with where it is kept."""
    if isinstance(folder, Path):
        yield {folder / file.name: folder / file.name for file in files}
        return
    with tempfile.TemporaryDirectory(prefix="landed-") as scratch:
        # The copies keep the names of their folders, which may give a column.
        copies = {Path(scratch, folder.key, file.name): folder / file.name for file in files}
        for copy, place in copies.items():
            fetch_file(place, copy)
        yield dict(copies)
