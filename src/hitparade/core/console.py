"""Progress and warnings. They go to standard error, which leaves standard output to results."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from rich.console import Console

_LOG_PROGRESS_EVERY_S = 10


def printable(text: str) -> str:
    """Text with its control characters spelled out, so that data cannot steer a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def note(message: str) -> None:
    try:
        print("\n".join(map(printable, message.split("\n"))), file=sys.stderr, flush=True)
    except OSError:  # a closed pipe or terminal must not keep a clean-up from running
        discard(sys.stderr)


def discard(stream: TextIO) -> None:
    """For a stream that its reader has closed: later writes, and the flush at exit, then succeed."""
    with Path(os.devnull).open("w") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())


def warn(message: str) -> None:
    note(f"warning: {message}")


@contextmanager
def progress(task: str) -> Iterator[Callable[[str], None]]:
    """Shows a running task and yields a function that reports how far it is.

    A terminal gets a spinner with the time elapsed; a log gets a line now and then.
    """
    if not sys.stderr.isatty():
        yield _log_progress(task)
        return
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    with Progress(*columns, console=_terminal(), transient=True, redirect_stdout=False) as display:
        line = display.add_task(printable(task))
        yield lambda detail: display.update(line, description=printable(f"{task}: {detail}"))


def _log_progress(task: str) -> Callable[[str], None]:
    note(f"{task}...")
    logged_at = time.monotonic()

    def report(detail: str) -> None:
        nonlocal logged_at
        if time.monotonic() - logged_at >= _LOG_PROGRESS_EVERY_S:
            logged_at = time.monotonic()
            note(f"{task}: {detail}")

    return report


@cache
def _terminal() -> "Console":
    from rich.console import Console

    return Console(stderr=True)
