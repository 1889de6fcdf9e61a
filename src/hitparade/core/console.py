"""Reports progress and warnings on standard error, which leaves standard output to results.

Messages go through the logger `hitparade`. A command shows them bare, and a running stream adds their times.
With HITPARADE_LOG_FORMAT=json, each is one line of JSON.
"""

import json
import logging
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from rich.console import Console

_LOG_PROGRESS_EVERY_S = 10


def printable(text: str) -> str:
    """Spells out control characters, so that data cannot steer a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def logs_json() -> bool:
    return os.environ.get("HITPARADE_LOG_FORMAT", "").lower() == "json"


def _as_json(record: logging.LogRecord) -> str:
    members = {
        "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
        "level": record.levelname.lower(),
        "message": logging.Formatter().format(record),
    }
    return json.dumps(members | getattr(record, "facts", {}))


class _Bare(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        label = f"{record.levelname.lower()}: " if record.levelno >= logging.WARNING else ""
        return label + super().format(record)


class _StandardError(logging.Handler):
    """Looks `sys.stderr` up for each message, since a progress display replaces it for a while."""

    def emit(self, record: logging.LogRecord) -> None:
        lines = [_as_json(record)] if logs_json() else map(printable, self.format(record).split("\n"))
        try:
            print("\n".join(lines), file=sys.stderr, flush=True)
        except OSError:  # A closed pipe or terminal must not keep a clean-up from running.
            discard(sys.stderr)


_handler = _StandardError()
_handler.setFormatter(_Bare())
_logger = logging.getLogger("hitparade")
_logger.setLevel(logging.INFO)
_logger.addHandler(_handler)
_logger.propagate = False


def note(message: str, **facts: object) -> None:
    """In JSON, the `facts` are further members."""
    _logger.info(message, extra={"facts": facts})


def warn(message: str, **facts: object) -> None:
    _logger.warning(message, extra={"facts": facts})


def report_error(message: str) -> None:
    _logger.error(message)


def log_handler() -> logging.Handler:
    """Returns the handler of all messages, for a library's logger."""
    return _handler


@contextmanager
def timed_messages() -> Iterator[None]:
    """Starts each message with its time in UTC and its level, for a process whose log is read later."""
    timed = logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%dT%H:%M:%SZ")
    timed.converter = time.gmtime
    _handler.setFormatter(timed)
    try:
        yield
    finally:
        _handler.setFormatter(_Bare())


def discard(stream: TextIO) -> None:
    """Redirects a stream whose reader has gone, so that later writes and the flush at exit succeed."""
    with Path(os.devnull).open("w") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())


@contextmanager
def progress(task: str) -> Iterator[Callable[[str], None]]:
    """Shows a running task and yields a function that reports how far it is.

    A terminal gets a spinner with the time elapsed; a log gets a line now and then.
    """
    if logs_json() or not sys.stderr.isatty():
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
