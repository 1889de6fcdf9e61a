"""Keeps a class-data archive. Spark's classes are parsed once, which halves the start of later JVMs."""

import hashlib
import os
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pyspark

from hitparade.core.console import progress
from hitparade.core.home import cache_folder

_SAVE_WITHIN_S = 120
_ABANDONED_S = 3600
_ARCHIVES_KEPT = 3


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
        with suppress(OSError):  # A read-only cache only costs time.
            self._adopt_draft()
            if may_save and not (self._path.exists() or self._is_being_saved()):
                self._path.parent.mkdir(parents=True, exist_ok=True)
                draft = self._path.with_suffix(f".{os.getpid()}")
                _log_of(draft).touch()
                self._draft = draft

    @property
    def is_saving(self) -> bool:
        """Says whether the JVM will write an archive as it exits."""
        return self._draft is not None

    def options(self) -> list[str]:
        if self._draft:
            log = f'"-Xlog:cds+dynamic=info:file={_log_of(self._draft)}::filecount=0"'
            return [
                f'"-XX:ArchiveClassesAtExit={self._draft}"',
                "-Xlog:cds=off",
                "-Xlog:cds+dynamic=off",
                log,
            ]
        return [f'"-XX:SharedArchiveFile={self._path}"'] if self._path.exists() else []

    def await_saving(self, jvm: "subprocess.Popen[bytes]") -> None:
        if self._draft:
            with (
                progress("Saving Spark's classes for a faster start (once)"),
                suppress(subprocess.TimeoutExpired, OSError),
            ):
                jvm.wait(_SAVE_WITHIN_S)
                self._adopt_draft()

    def _logs(self) -> list[Path]:
        return list(self._path.parent.glob(f"{self._path.stem}.*.log"))

    def _is_being_saved(self) -> bool:
        """A JVM's log stays empty until it exits, and for good if it is killed."""
        return any(log.stat().st_size and _age(log) < _SAVE_WITHIN_S for log in self._logs())

    def _adopt_draft(self) -> None:
        """Moves an archive into place once its JVM has logged that it is whole, and removes outdated ones."""
        for log in self._logs():
            if log.with_suffix("").exists() and b"Written dynamic archive" in log.read_bytes():
                log.with_suffix("").replace(self._path)
                log.unlink()
                others = sorted(self._path.parent.glob(f"{self._kind}-*.jsa"), key=_age)
                for outdated in others[_ARCHIVES_KEPT:]:
                    outdated.unlink()
        for file in self._path.parent.glob("*"):
            if file.suffix != ".jsa" and _age(file) > _ABANDONED_S:
                file.unlink()


def _age(file: Path) -> float:
    return time.time() - file.stat().st_mtime


def _log_of(draft: Path) -> Path:
    return draft.with_name(f"{draft.name}.log")
