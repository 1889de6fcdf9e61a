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
from hitparade.serving.board import Stamp, require_format
from hitparade.serving.board_version import BoardVersion
from hitparade.serving.finals.layout import notice_field
from hitparade.serving.finals.periods import no_periods
from hitparade.serving.finals.reads import read_last_final, read_track_record
from hitparade.serving.keys import Keys
from hitparade.serving.listed_items import CatalogTags, read_catalog
from hitparade.serving.manifest import MODERATED, Manifest
from hitparade.serving.plans import Command, Plan, one, together

_Hash: TypeAlias = Mapping[str, str]


class StoredBoard(NamedTuple):
    version: BoardVersion
    context: tuple[str | None, ...]
    """Identifies what else it was made from: its window's snapshots and finals, hidden items and catalog."""
    has_key: bool
    """A board that never had an entry has no key, and takes its stamp from the manifest."""


class BoardFetcher:
    """Makes the plans that read boards, and keeps the manifest and the hidden items that they last saw.

    With `entries_only`, it leaves out the snapshots, the finals and what the catalog says of the items.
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

    def known_hidden(self, tag: str | None) -> Plan[frozenset[str]]:
        """Returns the hidden items, or if Redis has lost their list, those that it last told of."""
        yield from self._note_hidden(tag, is_moderated=False)
        return self.hidden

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
        manifest_fields, baselines, (hidden_tag, *tags), *replies = yield [
            *self._asking_context(),
            *(("HMGET", address.key, "version", "generated_at", "fresh_until") for address in held),
            *self._asking_whole(new),
        ]
        manifest = yield from self.note(manifest_fields, hidden_tag)

        def context(window: str) -> tuple[str | None, ...]:
            return baselines.get(window), baselines.get(notice_field(window)), hidden_tag, *tags

        found: dict[Address, StoredBoard | HitparadeError] = {}
        hashes = _paired(new, replies[len(held) :]) if new else {}
        changed = []
        for (address, board), marks in zip(held.items(), replies, strict=False):
            if marks == _marks(board.version.stamp) and context(address.window) == board.context:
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
        if not self._entries_only:
            completing = (self._completed(*each, manifest, CatalogTags(*tags)) for each in versions.items())
            versions = dict(zip(versions, (yield from together(*completing)), strict=True))
        for address, version in versions.items():
            found[address] = StoredBoard(version, context(address.window), has_key=address.key not in absent)
        return found | errors

    def read_final(self, address: Address, period: str, held: StoredBoard | None = None) -> Plan[StoredBoard]:
        """Returns the board's last final, or raises if that is not the `period`.

        If the caller holds it, and it has not changed, that very object returns.
        """
        manifest_fields, baselines, (hidden_tag, *tags) = yield self._asking_context()
        manifest = yield from self.note(manifest_fields, hidden_tag)
        require_defined(manifest, address)
        if manifest.periods is not None and address.window not in manifest.periods:
            raise no_periods(address.window)
        notice = baselines.get(notice_field(address.window))
        context = period, manifest.definition, notice, hidden_tag, *tags
        if held and notice and held.context == context:
            return held
        version = yield from read_last_final(self._keys, address, manifest.definition, period, self.hidden)
        listed = yield from read_catalog(self._keys, CatalogTags(*tags), address.chart, version.items())
        return StoredBoard(replace(version, **listed), context, has_key=version.total > 0)

    def _completed(
        self, address: Address, version: BoardVersion, manifest: Manifest, tags: CatalogTags
    ) -> Plan[BoardVersion]:
        """Adds what the catalog and the finals say of the listed items."""
        has_periods = address.window in (manifest.periods or ())
        if not (has_periods or tags.names_tag or tags.shown_by(address.chart)):
            return version
        items = version.items()
        plans = [read_catalog(self._keys, tags, address.chart, items)]
        if has_periods:
            as_of = version.stamp.as_of
            plans.append(
                read_track_record(self._keys, address, manifest.definition, as_of, items, self.hidden)
            )
        parts = yield from together(*plans)
        return replace(version, **{name: text for part in parts for name, text in part.items()})

    def _asking_context(self) -> list[Command]:
        return [
            ("HGETALL", self._keys.manifest),
            ("HGETALL", self._keys.snapshot_times),
            ("HMGET", self._keys.amendments, "hidden_tag", *CatalogTags._fields),
        ]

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
