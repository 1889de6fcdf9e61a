"""A record's own timestamp. Kafka means milliseconds, but it stores whatever number a producer gives."""

from hitparade.core.clock import SECOND, Instant

_LEAST = 10**8


def sent_at(timestamp: int) -> Instant | None:
    """The unit is told by the size, which is right for any time since 1973. None if it is no such time."""
    if timestamp < _LEAST:
        return None
    per_second = next((unit for unit in (1, 10**3, 10**6) if timestamp < _LEAST * unit * 1000), 10**9)
    return timestamp * SECOND // per_second
