"""Runs the real commands, and watches their ticks and memory."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Thread
from typing import ClassVar, NamedTuple

import psutil


class Tick(NamedTuple):
    ended: float
    events: int
    seconds: float
    """From the end of its append to the end of its publication."""


class Command:
    peak_jvm_bytes = 0
    """Of the largest single JVM of any command."""
    _started: ClassVar[list["Command"]] = []

    def __init__(self, *words: str, config: Path, environment: dict[str, str]) -> None:
        self.started = time.monotonic()
        self.ticks: list[Tick] = []
        self._process = subprocess.Popen(
            [sys.executable, "-m", "hitparade", *words, "-c", config],
            env=os.environ | environment,
            stderr=subprocess.PIPE,
            text=True,
        )
        Command._started.append(self)
        for job in (self._read, self._sample):
            Thread(target=job, daemon=True).start()

    def is_running(self) -> bool:
        if self._process.poll():
            raise SystemExit(f"{self._process.args!r} failed")
        return self._process.returncode is None

    def wait(self) -> float:
        """Returns the seconds that it took."""
        while self.is_running():
            time.sleep(0.1)
        return time.monotonic() - self.started

    @contextmanager
    def paused(self) -> Iterator[None]:
        members = self._members()
        for member in members:
            member.suspend()
        try:
            yield
        finally:
            for member in members:
                member.resume()

    def stop(self) -> None:
        self._process.terminate()
        self._process.wait()

    @classmethod
    def stop_all(cls) -> None:
        for command in cls._started:
            command.stop()

    def _members(self) -> list[psutil.Process]:
        process = psutil.Process(self._process.pid)
        return [process, *process.children()]

    def _read(self) -> None:
        for line in self._process.stderr or ():
            print(f"    {line}", end="", file=sys.stderr)
            if tick := re.search(r"Z  ([\d,]+) events?, .* ([\d.]+) s$", line):
                self.ticks.append(Tick(time.monotonic(), int(tick[1].replace(",", "")), float(tick[2])))

    def _sample(self) -> None:
        with suppress(psutil.Error):
            while self._process.returncode is None:
                Command.peak_jvm_bytes = max(
                    Command.peak_jvm_bytes, *(m.memory_info().rss for m in self._members())
                )
                time.sleep(1)
