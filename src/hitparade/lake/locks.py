"""Lets a lake's writers take turns: by file locks in a folder, and by leases in a bucket."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from hitparade.core.folders import Folder

if TYPE_CHECKING:
    from hitparade.lake.leases import Lease

_SHORTEST_PAUSE_S = 0.05
_LONGEST_PAUSE_S = 1

_held_leases: dict[tuple[Folder, str], "Lease"] = {}
"""Holds the leases that any thread of this process has."""


class _LockedFile:
    """The system releases the lock of a process that dies, and never that of one which is paused."""

    def __init__(self, path: Path) -> None:
        self._lock = FileLock(path)

    def is_held(self) -> bool:
        if is_free := self.try_to_take():
            self.release()
        return not is_free

    def try_to_take(self) -> bool:
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            return False
        return True

    def release(self) -> None:
        self._lock.release()


class Locks:
    """`fence` is called when a lease is taken from a holder that may still be alive.

    It gets the lock's name, and a function that raises if the lease has been lost again.
    """

    def __init__(self, lake: Folder, fence: Callable[[str, Callable[[], None]], None]) -> None:
        self._folder = lake / "locks"
        self._fence = fence

    def prepare(self) -> None:
        if isinstance(self._folder, Path):
            self._folder.mkdir(parents=True, exist_ok=True)
        else:
            from hitparade.lake.leases import require_conditional_writes

            require_conditional_writes(self._folder / "probe")

    @contextmanager
    def holding(self, name: str, on_wait: Callable[[], None], *, may_jump_queue: bool) -> Iterator[None]:
        """Holds the lock. `on_wait` is called if it is not to be had at once, and may raise."""
        lock = self._lock(name)
        queue = self._lock(f"{name}.next")
        # Waiting is polling. Without the queue, a holder that lets go and asks again would always win.
        if (not may_jump_queue and queue.is_held()) or not lock.try_to_take():
            on_wait()
            _take(queue)
            try:
                _take(lock)
            finally:
                queue.release()
        if not isinstance(lock, _LockedFile):
            _held_leases[self._folder, name] = lock
        try:
            yield
        finally:
            if _held_leases.get((self._folder, name)) is lock:
                del _held_leases[self._folder, name]
            lock.release()

    def is_held(self, name: str) -> bool:
        return self._lock(name).is_held()

    def require_leases(self, asked: str | None = None) -> None:
        """Raises if this process has lost a lease. For the one that is `asked`, it trusts no clock."""
        for (folder, name), lease in list(_held_leases.items()):
            if folder == self._folder:
                lease.require_own(is_asked=name == asked)

    def _lock(self, name: str) -> "_LockedFile | Lease":
        if isinstance(place := self._folder / f"{name}.lock", Path):
            return _LockedFile(place)
        from hitparade.lake.leases import Lease  # Its library is slow to import.

        return Lease(place, lambda lease: self._fence(name, partial(lease.require_own, is_asked=True)))


def _take(lock: "_LockedFile | Lease") -> None:
    """The longer it has waited, the less often it asks."""
    began = time.monotonic()
    while not lock.try_to_take():
        time.sleep(min(max(_SHORTEST_PAUSE_S, (time.monotonic() - began) / 20), _LONGEST_PAUSE_S))
