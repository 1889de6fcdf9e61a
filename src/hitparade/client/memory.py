"""The boards that a reader has seen: fetched again only when they change, and kept for when Redis is down."""

import json
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from threading import Lock
from typing import NamedTuple

from cachetools import LRUCache

from hitparade.boards.addresses import Address
from hitparade.boards.baselines import Baselines
from hitparade.boards.board import Stamp
from hitparade.boards.edition import Edition
from hitparade.boards.hiding import compact_json
from hitparade.boards.keys import Keys
from hitparade.boards.manifest import Manifest
from hitparade.client.links import Command, Plan, one
from hitparade.clock import SECOND
from hitparade.errors import HitparadeError, UnavailableError
from hitparade.schemas.formats import REDIS_FORMAT, require_readable

_MOST_ABSENT = 1000


class Reading(NamedTuple):
    edition: Edition
    is_recalled: bool = False
    """Whether Redis could not confirm it."""

    @property
    def is_stale(self) -> bool:
        return self.is_recalled or self.edition.stamp.is_stale


class _Held(NamedTuple):
    edition: Edition
    context: tuple[str | None, ...]
    """What else it was made from: its window's snapshots, the hidden items and the names."""


class Memory:
    def __init__(self, keys: Keys, size: int) -> None:
        self._keys, self._lock = keys, Lock()
        self._boards = LRUCache[str, _Held](size, lambda held: held.edition.size)
        # Apart, so that made-up dimension values cannot push out real boards.
        self._absent = LRUCache[str, _Held](_MOST_ABSENT)
        self.manifest: Manifest | None = None
        self._manifest_fields: Mapping[str, str] = {}
        self._hiding: tuple[str | None, frozenset[str]] = None, frozenset()

    def read_manifest(self) -> Plan[Manifest]:
        self._note_manifest((yield from one("HGETALL", self._keys.manifest)))
        if self.manifest is None or not self._manifest_fields:
            raise self._nothing_published()
        return self.manifest

    @property
    def hidden(self) -> frozenset[str]:
        """As of the last round trip."""
        return self._hiding[1]

    def read_hidden(self) -> Plan[None]:
        yield from self._note_hidden((yield from one("HGET", self._keys.amendments, "hidden_tag")))

    def fetch(
        self, addresses: Collection[Address], insists: bool = False
    ) -> Plan[dict[Address, Reading | HitparadeError]]:
        """If it `insists`, a server with no manifest counts as down: a replica that has not synced yet."""
        held = {address: each for address in addresses if (each := self._held(address.key))}
        new = [address for address in addresses if address not in held]
        manifest, baselines, tags, *replies = yield [
            ("HGETALL", self._keys.manifest),
            ("HGETALL", self._keys.snapshot_times),
            ("HMGET", self._keys.amendments, "hidden_tag", "names_tag"),
            *(("HMGET", address.key, "version", "generated_at", "fresh_until") for address in held),
            *self._whole(new),
        ]
        self._note_manifest(manifest)
        if not manifest and insists:
            raise self._nothing_published()
        yield from self._note_hidden(tags[0])
        found: dict[Address, Reading | HitparadeError] = {}
        for (address, each), marks in zip(held.items(), replies, strict=False):
            if marks == _marks(each.edition.stamp) and each.context == (baselines.get(address.window), *tags):
                found[address] = Reading(each.edition)
        replies = replies[len(held) :]
        if changed := [address for address in held if address not in found]:
            replies += yield self._whole(changed)
        editions, absent = {}, set()
        for address, board, snapshots in zip([*new, *changed], replies[::2], replies[1::2], strict=True):
            try:
                if not board:
                    self._require_published(address, manifest)
                    absent.add(address)
                require_readable(f"{address.key} in Redis", (board or manifest).get("format"), REDIS_FORMAT)
                edition = Edition.of(
                    board or manifest, snapshots, Baselines.parse(baselines.get(address.window))
                )
                editions[address] = edition.without(self.hidden)
            except HitparadeError as error:
                found[address] = self.recall(address, error)
        if tags[1]:
            editions |= yield from self._with_names(editions)
        for address, edition in editions.items():
            context = baselines.get(address.window), *tags
            found[address] = self._take(address, _Held(edition, context), is_absent=address in absent)
        return found

    def recall(self, address: Address, error: HitparadeError) -> Reading | HitparadeError:
        held = self._held(address.key) if isinstance(error, UnavailableError) else None
        return Reading(held.edition.without(self.hidden), is_recalled=True) if held else error

    def has_board(self, key: str) -> bool:
        return key in self._boards

    def _whole(self, addresses: list[Address]) -> list[Command]:
        return [("HGETALL", key) for each in addresses for key in (each.key, self._keys.snapshots(each.key))]

    def _note_hidden(self, tag: str | None) -> Plan[None]:
        """An emptied Redis restores nothing."""
        if tag and tag != self._hiding[0]:
            tag, items = yield from one("HMGET", self._keys.amendments, "hidden_tag", "hidden")
            self._hiding = (tag, frozenset(json.loads(items))) if items else self._hiding

    def _with_names(self, editions: Mapping[Address, Edition]) -> Plan[dict[Address, Edition]]:
        listed = {address: items for address, edition in editions.items() if (items := edition.items())}
        replies = (yield [("HMGET", self._keys.names, *items) for items in listed.values()]) if listed else []
        known = (
            {i: name for i, name in zip(*pair, strict=True) if name}
            for pair in zip(listed.values(), replies, strict=True)
        )
        return {
            where: replace(editions[where], names=compact_json(names))
            for where, names in zip(listed, known, strict=True)
        }

    def _take(self, address: Address, new: _Held, *, is_absent: bool) -> Reading:
        old = self._held(address.key)
        if old and old.edition.stamp.version > new.edition.stamp.version:
            return Reading(old.edition.without(self.hidden))  # a replica is behind, or a backup restored
        with self._lock, suppress(ValueError):  # one that is larger than the whole memory
            self._boards.pop(address.key, None)
            self._absent.pop(address.key, None)
            (self._absent if is_absent else self._boards)[address.key] = new
        return Reading(new.edition)

    def _require_published(self, address: Address, fields: Mapping[str, str]) -> None:
        """Only then does a missing key mean a board with no entries."""
        if not (fields and self.manifest):
            raise self._nothing_published()
        shape = self.manifest.charts.get(address.chart)
        if not shape or address.window not in shape["windows"] or tuple(shape["by"]) != address.by:
            raise UnavailableError(
                f"{address.chart} {address.window} is not published as the deployment now defines it. "
                "Run `hitparade batch hourly`, or start `hitparade stream` again."
            )

    def _held(self, key: str) -> _Held | None:
        with self._lock:
            return self._boards.get(key) or self._absent.get(key)

    def _note_manifest(self, fields: Mapping[str, str]) -> None:
        if fields and fields != self._manifest_fields:
            require_readable(f"{self._keys.manifest} in Redis", fields.get("format"), REDIS_FORMAT)
            self.manifest = Manifest.from_fields(fields)
        self._manifest_fields = fields

    def _nothing_published(self) -> UnavailableError:
        return UnavailableError(
            f"Redis holds no boards for {self._keys.deployment}: none were published, or it was emptied. "
            "Run `hitparade batch hourly` or `hitparade stream` to publish them from the event log."
        )


def _marks(stamp: Stamp) -> list[str]:
    """A version that is published again is fresh for longer."""
    return [stamp.version, str(stamp.generated_at // SECOND), str(stamp.fresh_until // SECOND)]
