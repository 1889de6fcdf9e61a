"""Stops a shard with a message while there is still memory to give one. The system would end it with none."""

import socket
from contextlib import suppress
from pathlib import Path

import psutil

from hitparade.core.errors import HitparadeError

_RESERVE = 400_000_000
_CONTROL_GROUP = Path("/sys/fs/cgroup")


def require_memory(control_group: Path = _CONTROL_GROUP) -> None:
    """Raises an error if memory is short. A small shard carries on, since it has not filled the machine."""
    free = psutil.virtual_memory().available
    with suppress(OSError, ValueError):  # There may be no control group, or its limit may be "max".
        limit = int((control_group / "memory.max").read_text())
        usage = dict(line.split() for line in (control_group / "memory.stat").read_text().splitlines())
        free = min(free, limit - int(usage["anon"]) - int(usage["shmem"]))
    if free < _RESERVE < held_bytes():
        raise out_of_memory()


def out_of_memory() -> HitparadeError:
    return HitparadeError(
        f"The stream's state has outgrown the memory of {socket.gethostname()}, where one shard holds "
        f"{held_bytes() / 1e9:.1f} GB. Add memory (in a container, `spark.executor.memoryOverhead`), or add "
        "executors and raise `stream.shards`. Or hold less: lower `stream.dedupe_events`, or give a large "
        "chart a `sketch`."
    )


def held_bytes() -> int:
    return int(psutil.Process().memory_info().rss)
