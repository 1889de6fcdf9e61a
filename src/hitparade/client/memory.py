"""Keeps the boards that a reader has seen, to spare fetching them again and to outlast an outage of Redis."""

from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

from cachetools import LRUCache

from hitparade.core.errors import HitparadeError, UnavailableError
from hitparade.serving.absence import HiddenItemsLostError, LostError, UndefinedBoardError
from hitparade.serving.addresses import Address
from hitparade.serving.board_version import BoardVersion
from hitparade.serving.fetching import BoardFetcher, StoredBoard
from hitparade.serving.keys import Keys
from hitparade.serving.plans import Plan

_MOST_ABSENT = 1000


class Fetched(NamedTuple):
    board_version: BoardVersion
    is_recalled: bool = False
    """It is true if the board comes from memory because Redis could not confirm it."""

    @property
    def is_stale(self) -> bool:
        return self.is_recalled or self.board_version.stamp.is_stale


class Memory(BoardFetcher):
    """Fetches boards, and keeps about `size` bytes of those that were read last."""

    def __init__(self, keys: Keys, size: int) -> None:
        super().__init__(keys)
        self._boards = LRUCache[str, StoredBoard](size, lambda board: board.version.size)
        # Boards without a key are kept apart, so that made-up dimension values cannot push out real boards.
        self._absent = LRUCache[str, StoredBoard](_MOST_ABSENT)

    def fetch(
        self, addresses: Collection[Address], *, insists: bool = False
    ) -> Plan[dict[Address, Fetched | HitparadeError]]:
        """With `insists`, it raises if a board is lacking, as one is on a replica that has not synced yet."""
        held = {address: board for address in addresses if (board := self._held(address.key))}
        outcomes = yield from self.read_boards(addresses, held)
        for outcome in outcomes.values() if insists else ():
            if isinstance(outcome, UnavailableError):
                raise outcome
        found: dict[Address, Fetched | HitparadeError] = {}
        for address, outcome in outcomes.items():
            if isinstance(outcome, HitparadeError):
                found[address] = self.recall(address, outcome)
            elif outcome is held.get(address):
                found[address] = Fetched(outcome.version)
            else:
                found[address] = Fetched(self._keep_later(address.key, outcome))
        return found

    def fetch_final(self, address: Address, period: str) -> Plan[Fetched]:
        key = self._keys.finals(address.key)
        stored = yield from self.read_final(address, period, self._held(key))
        self._keep(key, stored)
        return Fetched(stored.version)

    def recall(self, address: Address, error: HitparadeError) -> Fetched | HitparadeError:
        """Returns the last good board, marked stale, if that is still an honest answer, or else the error."""
        is_untrusted = isinstance(error, UndefinedBoardError | HiddenItemsLostError)
        # A board that was empty when it was read may have had entries by the time that it was lost.
        may_have_filled = isinstance(error, LostError) and not self.has_board(address.key)
        if is_untrusted or may_have_filled:
            self._forget(address.key)
        held = self._held(address.key) if isinstance(error, UnavailableError) else None
        return Fetched(held.version.without(self.hidden), is_recalled=True) if held else error

    def has_board(self, key: str) -> bool:
        return key in self._boards

    def _keep_later(self, key: str, new: StoredBoard) -> BoardVersion:
        """Redis has the earlier version if a replica is behind, or if a backup was restored."""
        old = self._held(key)
        if old and old.version.stamp.version > new.version.stamp.version:
            return old.version.without(self.hidden)
        self._keep(key, new)
        return new.version

    def _keep(self, key: str, new: StoredBoard) -> None:
        with self._lock, suppress(ValueError):  # The cache refuses a board that is larger than it is.
            self._forget(key)
            cache = self._boards if new.has_key else self._absent
            cache[key] = new

    def _forget(self, key: str) -> None:
        with self._lock:
            self._boards.pop(key, None)
            self._absent.pop(key, None)

    def _held(self, key: str) -> StoredBoard | None:
        with self._lock:
            return self._boards.get(key) or self._absent.get(key)
