"""Reads the lake in two threads, so that a slow scan holds up no chart read."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from deltalake.exceptions import DeltaError

from hitparade.config.model import Deployment
from hitparade.core.errors import HitparadeError
from hitparade.core.home import Home
from hitparade.lake.read_only import ReadOnlyLake
from hitparade.service.replies import RefusalError

_Result = TypeVar("_Result")
_MOST_WAITING = 32


class LakeReader:
    """Has threads and a queue of its own, so its callers cannot crowd out those of another reader."""

    def __init__(self, home: Home, deployment: Deployment) -> None:
        self._home = home
        self._deployment = deployment
        self._threads = ThreadPoolExecutor(2, "lake")
        self._waiting = 0

    async def ask(self, question: Callable[[ReadOnlyLake], _Result]) -> _Result:
        if self._waiting >= _MOST_WAITING:
            raise RefusalError(503, "too many requests are waiting for the lake")
        self._waiting += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads, self._answer, question)
        finally:
            self._waiting -= 1

    def _answer(self, question: Callable[[ReadOnlyLake], _Result]) -> _Result:
        folder = self._home.tables(self._deployment.name)
        try:
            return question(ReadOnlyLake(folder, self._deployment))
        except (DeltaError, OSError) as error:
            raise HitparadeError(f"Cannot read the lake in {folder}: {error}") from None
