"""Finds the dimension values that each chart has boards for, in the index of boards in Redis."""

import asyncio
import time
from collections import defaultdict
from typing import TypeAlias

from hitparade.client.sources import AsyncSource
from hitparade.config.model import ALL
from hitparade.core.errors import UnavailableError
from hitparade.serving.absence import lost
from hitparade.serving.links import Plan, one
from hitparade.serving.manifest import EMPTY, Manifest

MOST_VALUES = 1000

_Values: TypeAlias = defaultdict[tuple[str, str], set[str]]
_REST_PER_SCAN = 50


class DimensionValues:
    def __init__(self, source: AsyncSource, manifest: Manifest) -> None:
        self._source = source
        self._manifest = manifest
        self._scanning = asyncio.Lock()
        self._values: _Values | None = None
        self._boards = 0
        self._resting_until = 0.0

    async def of(self, chart: str) -> dict[str, list[str]]:
        """Returns the sorted values of each dimension. A list longer than MOST_VALUES may lack some."""
        async with self._scanning:
            try:
                await self._source.ask(self._refresh)
            except UnavailableError:
                if self._values is None:
                    raise
        assert self._values is not None
        return {name: sorted(self._values[chart, name]) for name in self._manifest.charts[chart]["by"]}

    def _refresh(self) -> Plan[None]:
        keys = self._source.keys
        started = time.process_time()
        boards = yield from one("SCARD", keys.index)
        if not boards:
            definition, is_empty = yield from one("HMGET", keys.manifest, "definition", EMPTY)
            if definition and not is_empty:
                raise lost("the index of the boards")
        is_unchanged = boards in (0, self._boards)
        is_resting = time.monotonic() < self._resting_until
        if self._values is not None and (is_unchanged or is_resting):
            return
        values: _Values = defaultdict(set)
        position = None
        while position != 0:
            position, found = yield from one("SSCAN", keys.index, position or 0, "COUNT", 1000)
            for chart, window, own in map(keys.parse_board, found):
                if self._manifest.describes(chart, window, own):
                    for name, value in zip(self._manifest.charts[chart]["by"], own, strict=True):
                        if value != ALL and len(values[chart, name]) <= MOST_VALUES:
                            values[chart, name].add(value)
        self._values = values
        self._boards = boards
        # A large index that keeps growing must not keep the worker busy.
        self._resting_until = time.monotonic() + _REST_PER_SCAN * (time.process_time() - started)
