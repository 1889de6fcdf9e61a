"""Fetches and decodes published boards, for the commands, the clients and the service."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from threading import RLock
from typing import NamedTuple, TypeAlias

from hitparade.core.clock import SECOND
from hitparade.core.errors import HitparadeError
from hitparade.serving.absence import (
    UndefinedBoardError,
    find_lost,
    nothing_published,
    require_defined,
    require_hidden_items,
)
from hitparade.serving.addresses import Address
from hitparade.serving.baselines import Baselines
from hitparade.serving.board import Stamp, compact_json, require_format
from hitparade.serving.board_version import BoardVersion
from hitparade.serving.keys import Keys
from hitparade.serving.manifest import MODERATED, Manifest
from hitparade.serving.plans import Command, Plan, one

_Hash: TypeAlias = Mapping[str, str]


class StoredBoard(NamedTuple):
    version: BoardVersion
    context: tuple[str | None, ...]
    """Identifies what else it was made from: its window's snapshots, the hidden items and the names."""
    has_key: bool
    """A board that never had an entry has no key, and takes its stamp from the manifest."""


class BoardFetcher:
    """Makes the plans that read boards, and keeps the manifest and the hidden items that they last saw.

    With `entries_only`, it leaves out the snapshots and the names of the items.
    """

    def __init__(self, keys: Keys, *, entries_only: bool = False) -> None:
        self.manifest: Manifest | None = None
        self._keys = keys
        self._entries_only = entries_only
        self._lock = RLock()
        self._manifest_fields: _Hash = {}
        self._hiding: tuple[str | None, frozenset[str]] = None, frozenset()

    @property
    def hidden(self) -> frozenset[str]:
        return self._hiding[1]

    def read_manifest(self) -> Plan[Manifest]:
        return self._note_manifest((yield from one("HGETALL", self._keys.manifest)))

    def read_hidden(self) -> Plan[None]:
        is_moderated, tag = yield [
            ("HEXISTS", self._keys.manifest, MODERATED),
            ("HGET", self._keys.amendments, "hidden_tag"),
        ]
        yield from self._note_hidden(tag, is_moderated)

    def note(self, manifest_fields: _Hash, hidden_tag: str | None) -> Plan[Manifest]:
        """Takes the two replies that every read of boards asks for, and raises if no board can be trusted."""
        manifest = self._note_manifest(manifest_fields)
        yield from self._note_hidden(hidden_tag, MODERATED in manifest_fields)
        return manifest

    def read_boards(
        self, addresses: Collection[Address], held: Mapping[Address, StoredBoard]
    ) -> Plan[dict[Address, StoredBoard | HitparadeError]]:
        """Returns each board, or the reason why it cannot be read.

        A board that the caller holds is fetched only if it has changed. Otherwise that very object returns.
        """
        new = [address for address in addresses if address not in held]
        manifest_fields, baselines, (hidden_tag, names_tag), *replies = yield [
            ("HGETALL", self._keys.manifest),
            ("HGETALL", self._keys.snapshot_times),
            ("HMGET", self._keys.amendments, "hidden_tag", "names_tag"),
            *(("HMGET", address.key, "version", "generated_at", "fresh_until") for address in held),
            *self._asking_whole(new),
        ]
        manifest = yield from self.note(manifest_fields, hidden_tag)

        found: dict[Address, StoredBoard | HitparadeError] = {}
        hashes = _paired(new, replies[len(held) :]) if new else {}
        changed = []
        for (address, board), marks in zip(held.items(), replies, strict=False):
            context = baselines.get(address.window), hidden_tag, names_tag
            if marks == _marks(board.version.stamp) and context == board.context:
                found[address] = board
            elif any(marks):
                changed.append(address)
            else:
                hashes[address] = {}, {}
        if changed:
            hashes |= _paired(changed, (yield self._asking_whole(changed)))

        errors = _undefined(manifest, addresses)
        absent = {a.key: a for a, (fields, _) in hashes.items() if not fields and a not in errors}
        if absent:
            lost = yield from find_lost(self._keys, manifest, list(absent))
            errors |= {absent[key]: error for key, error in lost.items()}

        versions = {}
        for address, (fields, snapshots) in hashes.items():
            if address in errors:
                continue
            try:
                of_window = Baselines.parse(baselines.get(address.window))
                version = BoardVersion.decode(address.key, fields or manifest_fields, snapshots, of_window)
                versions[address] = version.without(self.hidden)
            except HitparadeError as error:
                errors[address] = error
        if versions and names_tag and not self._entries_only:
            names = yield from read_names(self._keys, [version.items() for version in versions.values()])
            for address, own in zip(versions, names, strict=True):
                versions[address] = replace(versions[address], names=compact_json(own))
        for address, version in versions.items():
            context = baselines.get(address.window), hidden_tag, names_tag
            found[address] = StoredBoard(version, context, has_key=address.key not in absent)
        return found | errors

    def _asking_whole(self, addresses: Sequence[Address]) -> list[Command]:
        names = [address.key for address in addresses]
        if not self._entries_only:
            names += [self._keys.snapshots(key) for key in names]
        return [("HGETALL", name) for name in names]

    def _note_manifest(self, fields: _Hash) -> Manifest:
        if not fields:
            raise nothing_published(self._keys)
        with self._lock:
            if self.manifest is None or fields != self._manifest_fields:
                require_format(self._keys.manifest, fields.get("format"))
                self.manifest = Manifest.from_fields(fields)
                self._manifest_fields = fields
            return self.manifest

    def _note_hidden(self, tag: str | None, is_moderated: bool) -> Plan[None]:
        """Keeps the items that it knows if Redis has no list, so that an emptied Redis reveals none."""
        require_hidden_items(tag, are_expected=is_moderated)
        if tag and tag != self._hiding[0]:
            tag, items = yield from one("HMGET", self._keys.amendments, "hidden_tag", "hidden")
            if items:
                self._hiding = tag, frozenset(json.loads(items))


def read_names(keys: Keys, lists: Sequence[Sequence[str]]) -> Plan[list[dict[str, str]]]:
    """Returns, for each list of items, the names of those that the catalog has."""
    commands = [("HMGET", keys.names, *items) for items in lists if items]
    replies = iter((yield commands) if commands else ())
    found = []
    for items in lists:
        names: list[str | None] = next(replies) if items else []
        found.append({item: name for item, name in zip(items, names, strict=True) if name})
    return found


def _undefined(manifest: Manifest, addresses: Collection[Address]) -> dict[Address, HitparadeError]:
    errors: dict[Address, HitparadeError] = {}
    for address in addresses:
        try:
            require_defined(manifest, address)
        except UndefinedBoardError as error:
            errors[address] = error
    return errors


def _paired(addresses: Sequence[Address], replies: list[_Hash]) -> dict[Address, tuple[_Hash, _Hash]]:
    """Returns each board's hash and that of its snapshots, from the replies to `_asking_whole`."""
    boards = replies[: len(addresses)]
    snapshots = replies[len(addresses) :] or [{}] * len(addresses)
    return dict(zip(addresses, zip(boards, snapshots, strict=True), strict=True))


def _marks(stamp: Stamp) -> list[str]:
    """Returns the fields that show a change. A version that is published again is fresh for longer."""
    return [stamp.version, str(stamp.generated_at // SECOND), str(stamp.fresh_until // SECOND)]
