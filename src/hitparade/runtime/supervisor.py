"""Runs a command that cannot outlive its owner, and neither can anything that it starts.

A small process stands between the two. It ends the command's whole tree when its own standard input
closes, which happens when the owner asks, and also when the owner is killed outright.
"""

import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import psutil

_GRACE_S = 15
_LOOK_EVERY_S = 0.25
_SIGNALLED = 128
_CANNOT_RUN = 2


def start(command: Sequence[str], **options: Any) -> "subprocess.Popen[str]":
    """`options` are Popen's. The exit status is the command's."""
    supervisor = [sys.executable, "-P", "-m", __name__]
    return subprocess.Popen([*supervisor, *command], stdin=subprocess.PIPE, text=True, **options)


def stop(process: "subprocess.Popen[str]") -> None:
    """Ends the command without waiting for it, so a signal handler may call this."""
    assert process.stdin
    process.stdin.close()


def _watch(command: Sequence[str]) -> int:
    signals: list[int] = []
    for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(each, lambda number, _: signals.append(number))
    try:
        child = subprocess.Popen(command, stdin=subprocess.DEVNULL)
    except OSError as error:
        print(f"error: cannot run {command[0]}: {error.strerror}", file=sys.stderr)
        return _CANNOT_RUN
    # Remembered, since a process whose parent has died is nobody's descendant.
    tree: set[psutil.Process] = set()
    is_stopped = False
    while not (is_stopped or signals) and child.poll() is None:
        is_stopped = bool(select.select([sys.stdin], [], [], _LOOK_EVERY_S)[0])
        tree = _with_descendants(tree)
    status = child.poll()
    if status != 0:
        _end(tree)
        child.wait()
    if status is None:  # This holds even if the command took the signal for a request to finish.
        return _SIGNALLED + signal.SIGTERM
    return _SIGNALLED - status if status < 0 else status


def _with_descendants(tree: set[psutil.Process]) -> set[psutil.Process]:
    return set(filter(_is_alive, tree.union(psutil.Process(os.getpid()).children(recursive=True))))


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.is_running() and (
            process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
        )
    return False


def _end(tree: set[psutil.Process]) -> None:
    for each in (signal.SIGTERM, signal.SIGKILL):
        for process in (tree := _with_descendants(tree)):
            with suppress(psutil.Error):
                process.send_signal(each)
        deadline = time.monotonic() + _GRACE_S
        while (tree := _with_descendants(tree)) and time.monotonic() < deadline:
            time.sleep(_LOOK_EVERY_S)


if __name__ == "__main__":
    sys.exit(_watch(sys.argv[1:]))
