"""Keeps the index of boards, which tells a lost board from one that never had an entry.

A board joins the index after it is written, and is noted as pending before. So a member without a key
is lost, and a writer that dies leaves no board that later ones overlook. A lost index is made again
whole, in one command. So an index that exists is complete.
"""

from collections.abc import Collection, Sequence, Set
from typing import Any

from hitparade.serving.keys import Keys
from hitparade.serving.manifest import EMPTY, Manifest
from hitparade.serving.plans import Command, in_batches, round_trip
from hitparade.serving.wire import pack, send, write_all

_KEYS_PER_COMMAND = 10_000
_KEYS_PER_LOOK = 2000


class BoardIndex:
    def __init__(self, client: Any, keys: Keys) -> None:
        self._client = client
        self._keys = keys

    def is_lost(self) -> bool:
        """Redis keeps no empty set, so the manifest says when there are no boards to list."""
        return not (self._client.exists(self._keys.index) or self._client.hexists(self._keys.manifest, EMPTY))

    def members(self) -> set[str]:
        return set(self._client.sscan_iter(self._keys.index, count=_KEYS_PER_COMMAND))

    def holds(self, boards: Sequence[str]) -> set[str]:
        (flags,) = send(self._client, [pack("SMISMEMBER", self._keys.index, *boards)])
        return {key for key, is_member in zip(boards, flags, strict=True) if is_member}

    def known(self) -> set[str]:
        """Returns every board that may have a key, even if the index is lost."""
        # The pending ones are read first, so that one which joins the index meanwhile is not missed.
        found: set[str] = self._client.smembers(self._keys.pending) | self.members()
        if self.is_lost():
            found.update(self._client.scan_iter(self._keys.any_board, count=_KEYS_PER_COMMAND))
        return found

    def lost_boards(self, manifest: Manifest) -> list[str]:
        batches = in_batches(self.members(), _KEYS_PER_COMMAND)
        missing = (key for batch in batches for key in self._missing(batch))
        return sorted(key for key in missing if manifest.describes(*self._keys.parse_board(key)))

    def some_lost_boards(self, cursor: int) -> tuple[int, list[str]]:
        """Returns the next cursor and the lost boards among a few members. A round begins and ends at 0."""
        cursor, members = self._client.sscan(self._keys.index, cursor, count=_KEYS_PER_LOOK)
        return cursor, self._missing(members) if members else []

    def announce(self, boards: Collection[str]) -> None:
        """Notes boards as pending. A writer calls it before it first writes them."""
        if boards:
            self._client.sadd(self._keys.pending, *boards)

    def add(self, written: Set[str], *, are_all: bool) -> None:
        """Indexes written boards. If the index is lost, they stay pending unless they are all of them."""
        is_lost = self.is_lost()
        if not written or (is_lost and not are_all):
            return
        new = written if is_lost else written & self._client.smembers(self._keys.pending)
        if new:
            self._client.sadd(self._keys.index, *new)
            self._client.srem(self._keys.pending, *new)
        self._client.hdel(self._keys.manifest, EMPTY)

    def remove(self, boards: Collection[str]) -> None:
        """Takes boards out of the index, and deletes their keys."""
        keys = self._keys
        commands = list[Command]()
        for key in boards:
            commands += [("DEL", key), ("DEL", keys.snapshots(key))]
            commands += [("SREM", keys.index, key), ("SREM", keys.pending, key), ("ZREM", keys.heat, key)]
        write_all(self._client, commands)

    def _missing(self, boards: Sequence[str]) -> list[str]:
        if self._client.exists(*boards) == len(boards):
            return []
        exists = round_trip(self._client, [("EXISTS", key) for key in boards])
        return [key for key, is_there in zip(boards, exists, strict=True) if not is_there]
