"""Runs the real commands, and watches their ticks, memory and processor time."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median_grouped
from threading import Lock, Thread
from typing import ClassVar, NamedTuple, TypeVar

import psutil

_TICK = re.compile(r"Z: ([\d,]+) events?, .* ([\d.]+) s$")
_SHARD = "hitparade.streaming.shards.server"
_ECHO_EVERY_S = 30
_POLL_S = 0.05

_Found = TypeVar("_Found")


class Tick(NamedTuple):
    ended: float
    events: int
    seconds: float
    """As the stream's log states it, to a tenth."""


def median_seconds(ticks: Sequence[Tick]) -> float:
    """Of the ticks with events. It interpolates, since a tenth of a second is much of a tick."""
    return median_grouped([tick.seconds for tick in ticks if tick.events], interval=0.1)


class Command:
    """A command's processes are its descendants, and all others in the sessions that those lead.

    The JVM leads a session, and the processes that hold the stream's state stay in it when orphaned.
    """

    _started: ClassVar[list["Command"]] = []

    def __init__(self, *words: str, config: Path, environment: dict[str, str]) -> None:
        self.started = time.monotonic()
        self.ticks: list[Tick] = []
        self.events = 0
        """Of all its ticks."""
        self.peak_bytes = 0
        """The sum of its processes' resident sets (RSS), which counts a shared page in each."""
        self.peak_jvm_bytes = 0
        self._process = subprocess.Popen(
            [sys.executable, "-m", "benchmarks.shifted", *words, "-c", config],
            env=os.environ | environment,
            stderr=subprocess.PIPE,
            text=True,
        )
        self._root = psutil.Process(self._process.pid)
        self._sessions: set[int] = set()
        self._sessions_lock = Lock()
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

    def run_until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            if not self.is_running():
                raise SystemExit(f"{self._process.args!r} has stopped")
            time.sleep(_POLL_S)

    def drain(self, fill: Callable[[], int]) -> tuple[float, float]:
        """Suspends a stream that has caught up, while `fill` sends events and returns their number.

        Returns the events a second from the moment that it resumes, and the longest wait for a tick.
        """
        with self.paused():
            sent = fill()
            first_tick = len(self.ticks)
            total = self.events + sent
            started = time.monotonic()
        self.run_until(lambda: self.events >= total)
        ticks = self.ticks[first_tick:]
        while not ticks[-1].events:
            ticks.pop()
        ends = [tick.ended for tick in ticks]
        longest = max(end - start for start, end in zip([started, *ends], ends, strict=False))
        return sent / (ends[-1] - started), longest

    def cores_during(self, activity: Callable[[], None]) -> float:
        def used() -> dict[psutil.Process, float]:
            # User and system time, its own and that of its children that have ended.
            return self._each(lambda member: sum(member.cpu_times()[:4]))

        before = used()
        started = time.monotonic()
        activity()
        seconds = sum(total - before.get(member, 0) for member, total in used().items())
        return seconds / (time.monotonic() - started)

    def shard_seconds(self) -> dict[psutil.Process, float]:
        """The processor time so far of each shard, unless the shards are on a cluster."""
        found = self._each(lambda member: (member.cmdline()[-1:], sum(member.cpu_times()[:2])))
        return {member: seconds for member, (words, seconds) in found.items() if words == [_SHARD]}

    @contextmanager
    def paused(self) -> Iterator[None]:
        self._each(psutil.Process.suspend)
        try:
            yield
        finally:
            self._each(psutil.Process.resume)

    def kill(self) -> None:
        """Sends SIGKILL to all its processes, and returns when they have ended."""
        while self._each(psutil.Process.kill):
            time.sleep(_POLL_S)
        self._process.wait()

    def stop(self) -> None:
        if self._process.returncode is None:
            self._process.terminate()
            self._process.wait()
            self.kill()  # Whatever is left would hold its memory through the later stages.

    @classmethod
    def stop_all(cls) -> None:
        for command in cls._started:
            command.stop()

    def _each(self, action: Callable[[psutil.Process], _Found]) -> dict[psutil.Process, _Found]:
        found = {}
        for member in self._members():
            with suppress(psutil.NoSuchProcess):
                if member.status() != psutil.STATUS_ZOMBIE:
                    found[member] = action(member)
        return found

    def _members(self) -> set[psutil.Process]:
        members: set[psutil.Process] = set()
        with self._sessions_lock:
            with suppress(psutil.NoSuchProcess):
                members = {self._root, *self._root.children(recursive=True)}
            # A session's id is that of its leader. That of an empty one is forgotten, since ids are reused.
            leaders = self._sessions | {member.pid for member in members}
            self._sessions = set()
            for pid in psutil.pids():
                with suppress(ProcessLookupError, psutil.NoSuchProcess):
                    if (session := os.getsid(pid)) in leaders:
                        self._sessions.add(session)
                        members.add(psutil.Process(pid))
        return members

    def _read(self) -> None:
        next_echo = 0.0
        for line in self._process.stderr or ():
            if found := _TICK.search(line):
                tick = Tick(time.monotonic(), int(found[1].replace(",", "")), float(found[2]))
                self.ticks.append(tick)
                self.events += tick.events
                if tick.ended < next_echo:
                    continue
                next_echo = tick.ended + _ECHO_EVERY_S
            print(f"    {line}", end="", file=sys.stderr)

    def _sample(self) -> None:
        while sizes := self._each(lambda member: (member.name(), member.memory_info().rss)).values():
            self.peak_bytes = max(self.peak_bytes, sum(size for _, size in sizes))
            self.peak_jvm_bytes = max(
                [self.peak_jvm_bytes, *(size for name, size in sizes if name == "java")]
            )
            time.sleep(1)
