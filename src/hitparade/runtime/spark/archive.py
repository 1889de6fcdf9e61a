"""Keeps a class-data archive. Spark's classes are parsed once, which halves the start of later JVMs."""

import hashlib
import os
import subprocess
from contextlib import suppress
from pathlib import Path

import pyspark

from hitparade.core.console import progress
from hitparade.core.home import cache_folder

_SAVE_WITHIN_S = 120


class ClassArchive:
    def __init__(self, java_home: Path, jars: list[Path], may_save: bool) -> None:
        # The JVM ignores an archive whose jars have moved or changed.
        some_jar = next(Path(pyspark.__file__).parent.glob("jars/spark-core*"))
        files = [java_home / "release", some_jar, *jars]
        identity = repr([(str(file), file.stat().st_mtime_ns) for file in files])
        self._kind = "lake" if jars else "files"
        name = f"{self._kind}-{hashlib.sha256(identity.encode()).hexdigest()[:12]}.jsa"
        self._path = cache_folder() / "archives" / name
        self._draft: Path | None = None
        if may_save and not self._path.exists():
            with suppress(OSError):  # A read-only cache only costs time.
                self._path.parent.mkdir(parents=True, exist_ok=True)
                self._draft = self._path.with_suffix(f".{os.getpid()}")

    def options(self) -> list[str]:
        if self._draft:
            return [f'"-XX:ArchiveClassesAtExit={self._draft}"', "-Xlog:cds=off", "-Xlog:cds+dynamic=off"]
        return [f'"-XX:SharedArchiveFile={self._path}"'] if self._path.exists() else []

    def save_when_ended(self, jvm: "subprocess.Popen[bytes]") -> None:
        """Moves the archive into place only when it is whole, and removes those of other installations."""
        if not self._draft:
            return
        with (
            progress("Saving Spark's classes for a faster start (once)"),
            suppress(subprocess.TimeoutExpired, OSError),
        ):
            if jvm.wait(_SAVE_WITHIN_S) == 0:
                self._draft.replace(self._path)
                others = sorted(
                    self._path.parent.glob(f"{self._kind}-*"), key=lambda file: file.stat().st_mtime
                )
                for outdated in others[:-3]:
                    outdated.unlink()
