"""Bounds the bytes of events that a worker holds, from a body's first byte to Kafka's acknowledgement."""

from dataclasses import dataclass
from typing import Self

from hitparade.service.replies import RefusalError


@dataclass
class Buffer:
    size: int
    held: int = 0


class Claim:
    """Holds one request's share of the buffer, and gives it back at the end of a `with` block."""

    def __init__(self, buffer: Buffer, size: int = 0) -> None:
        self._buffer = buffer
        self._size = size

    def grow(self, by: int) -> None:
        """Takes more bytes, or refuses the request if they do not fit. One that is alone always fits."""
        if self._buffer.held > self._size and self._buffer.held + by > self._buffer.size:
            raise RefusalError(503, "the buffer of events for Kafka is full: send them again")
        self._buffer.held += by
        self._size += by

    def hand_on(self) -> "Claim":
        """Moves the bytes to a new claim, for work that outlasts the request."""
        heir = Claim(self._buffer, self._size)
        self._size = 0
        return heir

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._buffer.held -= self._size
        self._size = 0
