"""Reads published boards. It computes nothing."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import cast

from redis import Redis, ResponseError

from hitparade.core.console import counted
from hitparade.schemas.formats import REDIS_FORMAT, require_readable
from hitparade.serving.absence import (
    find_lost,
    lost,
    nothing_published,
    require_defined,
    require_hidden_items,
)
from hitparade.serving.board import Board, Stamp, parse_entries
from hitparade.serving.hiding import without_hidden
from hitparade.serving.index import BoardIndex
from hitparade.serving.keys import Keys
from hitparade.serving.manifest import MODERATED, Manifest
from hitparade.serving.plans import as_pipeline, run_plan

_BOARDS_PER_ROUND_TRIP = 200


class BoardReader:
    def __init__(self, client: Redis, deployment_name: str) -> None:
        self._client = client
        self._keys = Keys(deployment_name)
        fields = cast(dict[str, str], client.hgetall(self._keys.manifest))
        if not fields:
            raise nothing_published(self._keys)
        require_readable(f"{self._keys.manifest} in Redis", fields.get("format"), REDIS_FORMAT)
        self.manifest = Manifest.from_fields(fields)
        self._stamp = Stamp.from_fields(fields)
        hidden = cast(str | None, client.hget(self._keys.amendments, "hidden"))
        require_hidden_items(hidden, are_expected=MODERATED in fields)
        self._hidden = frozenset(json.loads(hidden or "[]"))

    def board(self, chart: str, window: str, dimensions: Mapping[str, str]) -> Board:
        """`dimensions` has a value for each of the chart's, in their order. The read counts towards heat."""
        require_defined(self.manifest, chart, window, dimensions)
        key = self._keys.board(chart, window, dimensions.values())
        fields = cast(dict[str, str], self._client.hgetall(key))
        with suppress(ResponseError):  # a replica, or a user who may only read
            siblings = self._keys.boards(chart, self.manifest.charts[chart]["windows"], dimensions.values())
            if any(cast(list[int], self._client.smismember(self._keys.index, siblings))):
                self._client.sadd(self._keys.reads, key)
        if fields:
            return self._parse(key, fields)
        self._require_empty(key)
        return Board(chart, window, dimensions, [], self._stamp)

    def with_names(self, board: Board) -> Board:
        items = [entry.item_id for entry in board.entries]
        names = cast(list[str | None], self._client.hmget(self._keys.names, items)) if items else []
        return replace(board, names={item: name for item, name in zip(items, names, strict=True) if name})

    def require_every_board(self) -> None:
        index = BoardIndex(self._client, self._keys)
        if index.is_lost():
            raise lost("the index of the boards")
        if missing := index.lost_boards(self.manifest):
            raise lost(f"{counted(len(missing), 'board')}, such as {missing[0]}")

    def all_boards(self) -> Iterator[Board]:
        """Those that list something, in reading order. If one is lost, it raises before it gives any."""
        members = BoardIndex(self._client, self._keys).members()
        self.require_every_board()
        return self._boards({key: self._keys.parse_board(key) for key in members})

    def _boards(self, segments: Mapping[str, tuple[str, str, list[str]]]) -> Iterator[Board]:
        known = [key for key, segment in segments.items() if self.manifest.describes(*segment)]
        known.sort(key=lambda key: self.manifest.reading_order(*segments[key]))
        for start in range(0, len(known), _BOARDS_PER_ROUND_TRIP):
            chunk = known[start : start + _BOARDS_PER_ROUND_TRIP]
            pipeline = self._client.pipeline(False)
            for key in chunk:
                pipeline.hgetall(key)
            for key, fields in zip(chunk, pipeline.execute(), strict=True):
                if not fields:
                    self._require_empty(key)
                elif (board := self._parse(key, fields)).entries:
                    yield board

    def _require_empty(self, key: str) -> None:
        plan = find_lost(self._keys, self.manifest, [key])
        if errors := run_plan(plan, lambda commands: as_pipeline(self._client, commands).execute()):
            raise errors[key]

    def _parse(self, key: str, fields: Mapping[str, str]) -> Board:
        require_readable(f"{key} in Redis", fields.get("format"), REDIS_FORMAT)
        chart, window, values = self._keys.parse_board(key)
        dimensions = dict(zip(self.manifest.charts[chart]["by"], values, strict=True))
        top, _ = without_hidden(fields["top"], "[]", self._hidden)
        entries = parse_entries(top)
        stamp = Stamp.from_fields(fields)
        return Board(chart, window, dimensions, entries, stamp, fields.get("max_error") or None)
