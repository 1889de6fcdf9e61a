"""Bounds the bytes of events that a worker holds, from a body's first byte to Kafka's acknowledgement."""

from typing import Self

from hitparade.service.replies import RefusalError


class Buffer:
    def __init__(self, size: int) -> None:
        self.size = size
        self.held = 0

    def claim(self) -> "Claim":
        return Claim(self)


class Claim:
    def __init__(self, buffer: Buffer, size: int = 0) -> None:
        self._buffer = buffer
        self._size = size

    def grow(self, by: int) -> None:
        """A request that is alone always fits."""
        if self._buffer.held > self._size and self._buffer.held + by > self._buffer.size:
            raise RefusalError(503, "the buffer of events for Kafka is full: send them again")
        self._buffer.held += by
        self._size += by

    def hand_on(self) -> "Claim":
        """To work that outlasts the request."""
        heir = Claim(self._buffer, self._size)
        self._size = 0
        return heir

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._buffer.held -= self._size
        self._size = 0
