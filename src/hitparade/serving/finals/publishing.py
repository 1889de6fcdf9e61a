"""Keeps each board's last final in Redis. Only the zones whose finals have changed or are lost cost work."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any
from uuid import uuid4

from pyspark.sql import SparkSession

from hitparade.config.windows import Calendar, Window
from hitparade.core.clock import Instant
from hitparade.lake.closing_runs import closing_runs
from hitparade.lake.moderation import ERASE, Moderation, read_moderation
from hitparade.lake.runs import Run, latest_full_run, read_runs
from hitparade.lake.sql import sql_among, sql_text
from hitparade.lake.tables import Lake
from hitparade.serving.connection import connect
from hitparade.serving.finals.frames import ClosedZone, gathered_finals
from hitparade.serving.finals.layout import (
    RUNS,
    WHOLE,
    Closing,
    WindowFinals,
    ZoneFinals,
    notice_field,
    parse_window_finals,
)
from hitparade.serving.finals.periods import period_at
from hitparade.serving.finals.writer import boards_with_lost_finals, drop_finals, write_finals
from hitparade.serving.keys import Keys
from hitparade.serving.manifest import Manifest, windows_with_finals
from hitparade.serving.plans import round_trip


def publish_finals(spark: SparkSession, lake: Lake, url: str, *, anew: bool = False) -> None:
    """With `anew`, it trusts nothing that Redis has. It can be repeated."""
    # The lake is read under the lock, so that no writer undoes a later one.
    with lake.lock("finals"), connect(url) as client:
        _Publisher(lake, client).publish(spark, url, anew=anew)


def are_finals_behind(lake: Lake, url: str) -> bool:
    """Says whether the lake has had a run since they were published, or Redis has lost their description."""
    keys = Keys(lake.deployment.name)
    if not (windows := windows_with_finals(lake.deployment)):
        return False
    commands = [
        ("HGET", keys.closings, RUNS),
        ("SISMEMBER", keys.finals_index, WHOLE),
        ("HMGET", keys.snapshot_times, *map(notice_field, windows)),
    ]
    with connect(url) as client:
        runs, is_whole, notices = round_trip(client, commands)
    return runs != lake.identity("runs") or not (is_whole and all(notices))


class _Publisher:
    def __init__(self, lake: Lake, client: Any) -> None:
        self._lake = lake
        self._client = client
        self._keys = Keys(lake.deployment.name)
        self._manifest = Manifest.of(lake.deployment)
        self._runs_identity = lake.identity("runs")  # It is read first, so that no later run goes unnoticed.
        self._moderation = read_moderation(lake)

    def publish(self, spark: SparkSession, url: str, *, anew: bool) -> None:
        lake = self._lake
        client = self._client
        keys = self._keys
        texts = client.hgetall(keys.closings)
        texts.pop(RUNS, None)
        if not (texts or anew or self._manifest.periods):
            return
        runs = read_runs(lake)
        zones: dict[Window, ClosedZone] = {}
        for name in self._manifest.periods or ():
            zones |= _zones_of(lake, lake.deployment.windows[name], runs, self._moderation)
        is_trusted = not anew and client.sismember(keys.finals_index, WHOLE)
        stored = {name: parse_window_finals(text) for name, text in texts.items() if is_trusted}
        current = self._current(zones, stored)
        outdated = [zone for window, zone in zones.items() if window not in current]
        wanted = {zone.window: zone.finals for zone in zones.values()}
        removed = texts.keys() - wanted.keys()

        written = set[str]()
        if closed := [zone for zone in outdated if zone.ends]:
            gathered = gathered_finals(spark, lake, closed, self._moderation.hidden)
            closings = [zone.finals.zones[zone.number].closing for zone in closed]
            written = write_finals(gathered, closings, lake.deployment, url)
        if outdated or removed or anew:
            drop_finals(client, keys, written, lambda board: self._window_of(board) in current)

        if removed:
            client.hdel(keys.snapshot_times, *map(notice_field, removed))
            client.hdel(keys.closings, *removed)
        if not wanted:
            client.delete(keys.closings, keys.finals_index)
            return
        client.sadd(keys.finals_index, WHOLE)
        client.hset(keys.closings, mapping={name: each.to_json() for name, each in wanted.items()})
        for name, finals in wanted.items():
            has_changed = finals.to_json() != texts.get(name) or any(z.window == name for z in outdated)
            notify = client.hset if has_changed else client.hsetnx
            notify(keys.snapshot_times, notice_field(name), uuid4().hex[:16])
        client.hset(keys.closings, RUNS, self._runs_identity)  # This comes last, so that a tick can finish.

    def _current(self, zones: Mapping[Window, ClosedZone], stored: Mapping[str, WindowFinals]) -> set[Window]:
        """Returns the zones whose hashes Redis has as the lake would give them."""
        tags = {
            (name, zone.tag)
            for name, finals in stored.items()
            if not self._has_hiding_changed(name, finals.decision)
            for zone in finals.zones
        }
        same = {w for w, zone in zones.items() if (zone.window, zone.finals.zones[zone.number].tag) in tags}
        lost = boards_with_lost_finals(self._client, self._keys) if same else ()
        return same.difference(map(self._window_of, lost))

    def _has_hiding_changed(self, window: str, decision: int) -> bool:
        """Hiding or restoring an item changes the peaks of those that stood below it in a final."""
        if not (items := self._moderation.items_decided_after(decision)):
            return False
        where = f'is_final AND "window" = {sql_text(window)} AND {sql_among("item_id", items)}'
        return bool(self._lake.query("snapshots", f"SELECT item_id FROM snapshots WHERE {where} LIMIT 1"))

    def _window_of(self, board_key: str) -> Window | None:
        chart, window, values = self._keys.parse_board(board_key)
        if not self._manifest.describes(chart, window, values):
            return None
        dimensions = dict(zip(self._manifest.charts[chart]["by"], values, strict=True))
        return self._lake.deployment.windows[window].local_to(dimensions)


def _zones_of(
    lake: Lake, window: Window, runs: list[Run], moderation: Moderation
) -> dict[Window, ClosedZone]:
    deployment = lake.deployment
    field = window.local.field if window.local and window.local.field in deployment.dimensions else None
    others = window.kind.other_zones() if field and isinstance(window.kind, Calendar) else {}
    values: list[Sequence[str]] = [[], *others.values()]
    windows = window.every_zone()[: len(values)]
    closed = [closing_runs(lake, runs, window.name, *window.boards_by_zone()[each]) for each in windows]
    last_run = latest_full_run(runs)
    assert last_run
    erasure = max((each.decision for each in moderation.decisions if each.action == ERASE), default=0)
    zones = []
    for own, zone, finals in zip(values, windows, closed, strict=True):
        # A run's number can come again after a rewind, so its end is in the tag too.
        made_by = [(end, run.number, run.finished_at) for end, run in finals.items()]
        basis = (
            lake.id,
            deployment.definition,
            deployment.batch.snapshot_top,
            zone.kind,
            own,
            erasure,
            made_by,
        )
        tag = hashlib.sha256(repr(basis).encode()).hexdigest()[:16]
        zones.append(ZoneFinals(own, _closing(lake, zone, finals, last_run.mark.as_of), tag))
    whole = WindowFinals(field, zones, moderation.last)
    return {zone: ClosedZone(window.name, whole, n, list(closed[n])) for n, zone in enumerate(windows)}


def _closing(lake: Lake, window: Window, closed: Mapping[Instant, Run], last_run: Instant) -> Closing:
    deployment = lake.deployment
    ends = list(closed)
    run = closed[ends[-1]] if ends else None
    return Closing(
        definition=deployment.definition,
        last=period_at(window, ends[-1], deployment.timezone) if ends else None,
        next=period_at(window, ends[-1] + 1 if ends else last_run, deployment.timezone),
        earlier_end=ends[-2] if len(ends) > 1 else None,
        run=run.number if run else 0,
        generated_at=run.finished_at if run else 0,
        depth=deployment.batch.snapshot_top,
    )
