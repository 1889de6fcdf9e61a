"""The boards that a reader has seen: fetched again only when they change, and kept for when Redis is down."""

import json
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from threading import RLock
from typing import NamedTuple, TypeAlias

from cachetools import LRUCache

from hitparade.core.clock import SECOND
from hitparade.core.errors import HitparadeError, UnavailableError
from hitparade.schemas.formats import REDIS_FORMAT, require_readable
from hitparade.serving.absence import (
    HiddenItemsLostError,
    LostError,
    UndefinedBoardError,
    find_lost,
    nothing_published,
    require_defined,
    require_hidden_items,
)
from hitparade.serving.addresses import Address
from hitparade.serving.baselines import Baselines
from hitparade.serving.board import Stamp
from hitparade.serving.board_version import BoardVersion
from hitparade.serving.hiding import compact_json
from hitparade.serving.keys import Keys
from hitparade.serving.links import Command, Plan, one
from hitparade.serving.manifest import MODERATED, Manifest

_Hash: TypeAlias = Mapping[str, str]

_MOST_ABSENT = 1000


class Fetched(NamedTuple):
    board_version: BoardVersion
    is_recalled: bool = False
    """Whether Redis could not confirm it."""

    @property
    def is_stale(self) -> bool:
        return self.is_recalled or self.board_version.stamp.is_stale


class _Held(NamedTuple):
    board_version: BoardVersion
    context: tuple[str | None, ...]
    """What else it was made from: its window's snapshots, the hidden items and the names."""


class Memory:
    def __init__(self, keys: Keys, size: int) -> None:
        self._keys = keys
        self._lock = RLock()
        self._boards = LRUCache[str, _Held](size, lambda held: held.board_version.size)
        # Apart, so that made-up dimension values cannot push out real boards.
        self._absent = LRUCache[str, _Held](_MOST_ABSENT)
        self.manifest: Manifest | None = None
        self._manifest_fields: Mapping[str, str] = {}
        self._hiding: tuple[str | None, frozenset[str]] = None, frozenset()

    def read_manifest(self) -> Plan[Manifest]:
        return self._note_manifest((yield from one("HGETALL", self._keys.manifest)))

    @property
    def hidden(self) -> frozenset[str]:
        """As of the last round trip."""
        return self._hiding[1]

    def read_hidden(self) -> Plan[None]:
        moderated, tag = yield [
            ("HEXISTS", self._keys.manifest, MODERATED),
            ("HGET", self._keys.amendments, "hidden_tag"),
        ]
        require_hidden_items(tag, are_expected=moderated)
        yield from self._note_hidden(tag)

    def note(self, manifest_fields: Mapping[str, str], hidden_tag: str | None) -> Plan[Manifest]:
        """Takes what every read of boards asks for, and raises if no board can be trusted."""
        manifest = self._note_manifest(manifest_fields)
        require_hidden_items(hidden_tag, are_expected=MODERATED in manifest_fields)
        yield from self._note_hidden(hidden_tag)
        return manifest

    def fetch(
        self, addresses: Collection[Address], insists: bool = False
    ) -> Plan[dict[Address, Fetched | HitparadeError]]:
        """If it `insists`, a server that lacks a board counts as down: a replica that has not synced yet."""
        held = {address: each for address in addresses if (each := self._held(address.key))}
        new = [address for address in addresses if address not in held]
        fields, baselines, tags, *replies = yield [
            ("HGETALL", self._keys.manifest),
            ("HGETALL", self._keys.snapshot_times),
            ("HMGET", self._keys.amendments, "hidden_tag", "names_tag"),
            *(("HMGET", address.key, "version", "generated_at", "fresh_until") for address in held),
            *self._whole(new),
        ]
        manifest = yield from self.note(fields, tags[0])
        found: dict[Address, Fetched | HitparadeError] = {}
        stored = _paired(new, replies[len(held) :])
        changed = []
        for (address, each), marks in zip(held.items(), replies, strict=False):
            if marks == _marks(each.board_version.stamp) and each.context == (
                baselines.get(address.window),
                *tags,
            ):
                found[address] = Fetched(each.board_version)
            elif any(marks):
                changed.append(address)
            else:
                stored[address] = {}, {}
        if changed:
            stored |= _paired(changed, (yield self._whole(changed)))
        absent = [address for address, (board, _) in stored.items() if not board]
        errors = yield from self._errors(manifest, addresses, absent)
        if errors and insists:
            raise next(iter(errors.values()))
        board_versions = {}
        for address, (board, snapshots) in stored.items():
            if address in errors:
                continue
            try:
                require_readable(f"{address.key} in Redis", (board or fields).get("format"), REDIS_FORMAT)
                board_version = BoardVersion.of(
                    board or fields, snapshots, Baselines.parse(baselines.get(address.window))
                )
                board_versions[address] = board_version.without(self.hidden)
            except HitparadeError as error:
                found[address] = error
        if tags[1]:
            board_versions |= yield from self._with_names(board_versions)
        for address, board_version in board_versions.items():
            context = baselines.get(address.window), *tags
            found[address] = self._take(
                address, _Held(board_version, context), is_absent=not stored[address][0]
            )
        return found | {address: self.recall(address, error) for address, error in errors.items()}

    def recall(self, address: Address, error: HitparadeError) -> Fetched | HitparadeError:
        """The last good board, if that is still an honest answer once it is marked stale."""
        if isinstance(error, UndefinedBoardError | HiddenItemsLostError):
            self._forget(address.key)
        elif isinstance(error, LostError) and not self.has_board(address.key):
            self._forget(address.key)  # it was empty once, and may not have been when it was lost
        held = self._held(address.key) if isinstance(error, UnavailableError) else None
        return Fetched(held.board_version.without(self.hidden), is_recalled=True) if held else error

    def has_board(self, key: str) -> bool:
        return key in self._boards

    def _whole(self, addresses: list[Address]) -> list[Command]:
        return [("HGETALL", key) for each in addresses for key in (each.key, self._keys.snapshots(each.key))]

    def _note_hidden(self, tag: str | None) -> Plan[None]:
        """An emptied Redis restores nothing."""
        if tag and tag != self._hiding[0]:
            tag, items = yield from one("HMGET", self._keys.amendments, "hidden_tag", "hidden")
            self._hiding = (tag, frozenset(json.loads(items))) if items else self._hiding

    def _with_names(
        self, board_versions: Mapping[Address, BoardVersion]
    ) -> Plan[dict[Address, BoardVersion]]:
        listed = {
            address: items
            for address, board_version in board_versions.items()
            if (items := board_version.items())
        }
        replies = (yield [("HMGET", self._keys.names, *items) for items in listed.values()]) if listed else []
        known = (
            {i: name for i, name in zip(*pair, strict=True) if name}
            for pair in zip(listed.values(), replies, strict=True)
        )
        return {
            where: replace(board_versions[where], names=compact_json(names))
            for where, names in zip(listed, known, strict=True)
        }

    def _take(self, address: Address, new: _Held, *, is_absent: bool) -> Fetched:
        old = self._held(address.key)
        if old and old.board_version.stamp.version > new.board_version.stamp.version:
            return Fetched(
                old.board_version.without(self.hidden)
            )  # a replica is behind, or a backup restored
        with self._lock, suppress(ValueError):  # one that is larger than the whole memory
            self._forget(address.key)
            (self._absent if is_absent else self._boards)[address.key] = new
        return Fetched(new.board_version)

    def _errors(
        self, manifest: Manifest, addresses: Collection[Address], absent: Collection[Address]
    ) -> Plan[dict[Address, UnavailableError]]:
        """Of the boards that are not defined, and of those `absent` ones that are not empty."""
        errors: dict[Address, UnavailableError] = {}
        for address in addresses:
            try:
                require_defined(manifest, address.chart, address.window, address.dimensions)
            except UndefinedBoardError as error:
                errors[address] = error
        defined = [address for address in absent if address not in errors]
        lost = yield from find_lost(self._keys, manifest, [address.key for address in defined])
        return errors | {address: lost[address.key] for address in defined if address.key in lost}

    def _forget(self, key: str) -> None:
        with self._lock:
            self._boards.pop(key, None)
            self._absent.pop(key, None)

    def _held(self, key: str) -> _Held | None:
        with self._lock:
            return self._boards.get(key) or self._absent.get(key)

    def _note_manifest(self, fields: Mapping[str, str]) -> Manifest:
        if not fields:
            raise nothing_published(self._keys)
        with self._lock:
            if self.manifest is None or fields != self._manifest_fields:
                require_readable(f"{self._keys.manifest} in Redis", fields.get("format"), REDIS_FORMAT)
                self.manifest = Manifest.from_fields(fields)
                self._manifest_fields = fields
            return self.manifest


def _paired(addresses: list[Address], replies: list[_Hash]) -> dict[Address, tuple[_Hash, _Hash]]:
    """Each board's hash, and that of its snapshots."""
    return dict(zip(addresses, zip(replies[::2], replies[1::2], strict=True), strict=True))


def _marks(stamp: Stamp) -> list[str]:
    """A version that is published again is fresh for longer."""
    return [stamp.version, str(stamp.generated_at // SECOND), str(stamp.fresh_until // SECOND)]
