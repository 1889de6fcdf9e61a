"""Defines failures that a user can act on. The command prints their message and no stack trace."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches

FILE_GONE = "a file was deleted while it was in use, as an erasure does"

_LONGEST_NAME = 100


class HitparadeError(Exception):
    """Something outside the request went wrong, such as a server being down."""

    exit_status = 1


class InputError(HitparadeError):
    """The usage, the deployment file or the input is wrong."""

    exit_status = 2


class ParameterError(InputError):
    """One named part of a request is wrong."""

    def __init__(self, message: str, field: str | None = None, valid: Iterable[str] | None = None) -> None:
        super().__init__(message)
        self.field = field
        self.valid = None if valid is None else list(valid)


class UnknownNameError(ParameterError):
    def __init__(self, kind: str, name: str, valid: Collection[str], field: str | None = None) -> None:
        super().__init__(unknown(kind, name[:_LONGEST_NAME], valid), (field or kind)[:_LONGEST_NAME], valid)


class UnavailableError(HitparadeError):
    """A server does not answer; the same request may work later."""


class BusyError(HitparadeError):
    """Another job holds a lock for which this one does not wait."""


class CounterOverflowError(HitparadeError):
    """A counter's value does not fit in 64 bits."""


class BlockedError(HitparadeError):
    """A quality gate stopped a batch run. Running it again on the same events gives the same answer."""


def unknown(kind: str, name: str, valid: Iterable[str]) -> str:
    """Returns the message for a name that does not exist, with the nearest that does."""
    choices = list(valid)
    if not choices:
        return f"unknown {kind} '{name}'; there are none to choose from"
    nearest = get_close_matches(name.lower(), choices, n=1, cutoff=0.5)
    suggestion = f"did you mean '{nearest[0]}'? " if nearest else ""
    return f"unknown {kind} '{name}'; {suggestion}Valid: {', '.join(choices)}"
