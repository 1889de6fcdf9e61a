"""Makes a large job share its machine with a stream, whose boards fall behind if its ticks have to wait."""

import os
from contextlib import suppress
from pathlib import Path

_NICENESS = 10


def heap_gigabytes(total_bytes: int, available_bytes: int) -> int:
    """A JVM grows into all of its heap. With a smaller one, Spark spills to disk."""
    return max(2, min(total_bytes // 3, available_bytes * 2 // 3, 8 << 30) >> 30)


def give_way(leader: int) -> None:
    """Lowers the priority of a session's leader, and of all that it starts."""
    with suppress(OSError):  # It may be lower already.
        os.setpriority(os.PRIO_PGRP, leader, _NICENESS)
    with suppress(OSError):  # Linux may share the cores among sessions first
        Path(f"/proc/{leader}/autogroup").write_text(str(_NICENESS))
