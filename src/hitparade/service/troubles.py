"""Tells the operator what callers are not told. An outage gives a line a minute, not one a request."""

from cachetools import TTLCache

from hitparade.core.console import warn

_told = TTLCache[str, None](100, ttl=60)


def report(trouble: str) -> None:
    if trouble not in _told:
        _told[trouble] = None
        warn(trouble)
