"""Judges together the single events that arrive together, since the cleaner costs much for each call."""

import asyncio

from hitparade.core.clock import now
from hitparade.service.admission import Admission, Admitted, Refused


class Gathering:
    """Gathers the events that the event loop has read in one turn, so no event waits for another."""

    def __init__(self, admission: Admission) -> None:
        self._admission = admission
        self._waiting: list[tuple[bytes, asyncio.Future[Admitted | Refused]]] = []

    async def judge(self, message: bytes) -> Admitted | Refused:
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._judge_all)
        verdict: asyncio.Future[Admitted | Refused] = loop.create_future()
        self._waiting.append((message, verdict))
        return await verdict

    def _judge_all(self) -> None:
        waiting = [each for each in self._waiting if not each[1].cancelled()]
        self._waiting = []
        try:
            verdicts = self._admission.judge([message for message, _ in waiting], now())
        except Exception as error:  # the requests would otherwise wait forever
            for _, future in waiting:
                future.set_exception(error)
        else:
            for (_, future), verdict in zip(waiting, verdicts, strict=True):
                future.set_result(verdict)
