"""Reads a record's own timestamp.

Kafka means milliseconds, but it stores whatever number a producer gives.
"""

from hitparade.core.clock import SECOND, Instant

_LEAST = 10**8


def sent_at(timestamp: int) -> Instant | None:
    """Tells the unit by the size, which is right for any time since 1973.

    Returns None for any other number.
    """
    if timestamp < _LEAST:
        return None
    per_second = next((unit for unit in (1, 10**3, 10**6) if timestamp < _LEAST * unit * 1000), 10**9)
    return timestamp * SECOND // per_second
