"""Reads published boards. It computes nothing."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import cast

from redis import Redis, ResponseError

from hitparade.boards.board import Board, Stamp, parse_entries
from hitparade.boards.keys import Keys
from hitparade.boards.manifest import Manifest
from hitparade.errors import HitparadeError
from hitparade.schemas.formats import REDIS_FORMAT, require_readable

_BOARDS_PER_ROUND_TRIP = 200


class BoardReader:
    def __init__(self, client: Redis, deployment_name: str) -> None:
        self._client, self._keys = client, Keys(deployment_name)
        fields = cast(dict[str, str], client.hgetall(self._keys.manifest))
        if not fields:
            raise HitparadeError(
                f"Redis holds no boards for {deployment_name}: none were published, or it was emptied. "
                "Run `hitparade batch hourly` or `hitparade stream` to publish them from the event log."
            )
        require_readable(f"{self._keys.manifest} in Redis", fields.get("format"), REDIS_FORMAT)
        self.manifest, self._stamp = Manifest.from_fields(fields), Stamp.from_fields(fields)

    def board(self, chart: str, window: str, dimensions: Mapping[str, str]) -> Board:
        """`dimensions` has a value for each of the chart's, in their order. The read counts towards heat."""
        if not self.manifest.describes(chart, window, list(dimensions.values())) or (
            self.manifest.charts[chart]["by"] != list(dimensions)
        ):
            raise HitparadeError(
                f"{chart} {window} is not published as the deployment now defines it. "
                "Run `hitparade batch hourly`, or start `hitparade stream` again."
            )
        key = self._keys.board(chart, window, dimensions.values())
        fields = cast(dict[str, str], self._client.hgetall(key))
        with suppress(ResponseError):  # a replica, or a user who may only read
            siblings = self._keys.boards(chart, self.manifest.charts[chart]["windows"], dimensions.values())
            if any(cast(list[int], self._client.smismember(self._keys.index, siblings))):
                self._client.sadd(self._keys.reads, key)
        return self._parse(key, fields) if fields else Board(chart, window, dimensions, [], self._stamp)

    def with_names(self, board: Board) -> Board:
        items = [entry.item_id for entry in board.entries]
        names = cast(list[str | None], self._client.hmget(self._keys.names, items)) if items else []
        return replace(board, names={item: name for item, name in zip(items, names, strict=True) if name})

    def all_boards(self) -> Iterator[Board]:
        """Those that list something, in reading order."""
        places = {
            key: self._keys.parse_board(key)
            for key in self._client.sscan_iter(self._keys.index, count=10_000)
        }
        known = [key for key, place in places.items() if self.manifest.describes(*place)]
        known.sort(key=lambda key: self.manifest.reading_order(*places[key]))
        for start in range(0, len(known), _BOARDS_PER_ROUND_TRIP):
            chunk, pipeline = known[start : start + _BOARDS_PER_ROUND_TRIP], self._client.pipeline(False)
            for key in chunk:
                pipeline.hgetall(key)
            for key, fields in zip(chunk, pipeline.execute(), strict=True):
                if fields and fields.get("top") != "[]":
                    yield self._parse(key, fields)

    def _parse(self, key: str, fields: Mapping[str, str]) -> Board:
        require_readable(f"{key} in Redis", fields.get("format"), REDIS_FORMAT)
        chart, window, values = self._keys.parse_board(key)
        dimensions = dict(zip(self.manifest.charts[chart]["by"], values, strict=True))
        entries, stamp = parse_entries(fields["top"]), Stamp.from_fields(fields)
        return Board(chart, window, dimensions, entries, stamp, fields.get("max_error") or None)
