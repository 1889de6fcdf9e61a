"""The boards that a reader has seen: fetched again only when they change, and kept for when Redis is down."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from threading import Lock
from typing import NamedTuple

from cachetools import LRUCache

from hitparade.boards.addresses import Address
from hitparade.boards.baselines import Baselines
from hitparade.boards.board import Stamp
from hitparade.boards.edition import Edition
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
    baselines: str | None


class Memory:
    def __init__(self, keys: Keys, size: int) -> None:
        self._keys, self._lock = keys, Lock()
        self._boards = LRUCache[str, _Held](size, lambda held: held.edition.size)
        # Apart, so that made-up dimension values cannot push out real boards.
        self._absent = LRUCache[str, _Held](_MOST_ABSENT)
        self.manifest: Manifest | None = None
        self._manifest_fields: Mapping[str, str] = {}

    def read_manifest(self) -> Plan[Manifest]:
        self._note_manifest((yield from one("HGETALL", self._keys.manifest)))
        if self.manifest is None or not self._manifest_fields:
            raise self._nothing_published()
        return self.manifest

    def fetch(
        self, addresses: Collection[Address], insists: bool = False
    ) -> Plan[dict[Address, Reading | HitparadeError]]:
        """If it `insists`, a server with no manifest counts as down: a replica that has not synced yet."""
        held = {address: each for address in addresses if (each := self._held(address.key))}
        new = [address for address in addresses if address not in held]
        manifest, baselines, *replies = yield [
            ("HGETALL", self._keys.manifest),
            ("HGETALL", self._keys.snapshot_times),
            *(("HMGET", address.key, "version", "generated_at", "fresh_until") for address in held),
            *self._whole(new),
        ]
        self._note_manifest(manifest)
        if not manifest and insists:
            raise self._nothing_published()
        found: dict[Address, Reading | HitparadeError] = {}
        for (address, each), marks in zip(held.items(), replies, strict=False):
            if marks == _marks(each.edition.stamp) and each.baselines == baselines.get(address.window):
                found[address] = Reading(each.edition)
        replies = replies[len(held) :]
        if changed := [address for address in held if address not in found]:
            replies += yield self._whole(changed)
        for address, board, snapshots in zip([*new, *changed], replies[::2], replies[1::2], strict=True):
            try:
                found[address] = self._take(
                    address, board, manifest, snapshots, baselines.get(address.window)
                )
            except HitparadeError as error:
                found[address] = self.recall(address, error)
        return found

    def recall(self, address: Address, error: HitparadeError) -> Reading | HitparadeError:
        held = self._held(address.key) if isinstance(error, UnavailableError) else None
        return Reading(held.edition, is_recalled=True) if held else error

    def has_board(self, key: str) -> bool:
        return key in self._boards

    def _whole(self, addresses: list[Address]) -> list[Command]:
        return [("HGETALL", key) for each in addresses for key in (each.key, self._keys.snapshots(each.key))]

    def _take(
        self,
        address: Address,
        board: Mapping[str, str],
        manifest: Mapping[str, str],
        snapshots: Mapping[str, str],
        baselines: str | None,
    ) -> Reading:
        if not board:
            self._require_published(address, manifest)
        require_readable(f"{address.key} in Redis", (board or manifest).get("format"), REDIS_FORMAT)
        edition, old = (
            Edition.of(board or manifest, snapshots, Baselines.parse(baselines)),
            self._held(address.key),
        )
        if (
            old and old.edition.stamp.version > edition.stamp.version
        ):  # a replica is behind, or a backup restored
            return Reading(old.edition)
        with self._lock, suppress(ValueError):  # one that is larger than the whole memory
            self._boards.pop(address.key, None)
            self._absent.pop(address.key, None)
            (self._boards if board else self._absent)[address.key] = _Held(edition, baselines)
        return Reading(edition)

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
