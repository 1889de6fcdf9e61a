"""Lists the days, weeks or seasons of a board that can be read."""

from contextlib import suppress
from functools import partial

from starlette.requests import Request

from hitparade.client.leaderboards import Questions
from hitparade.client.sources import AsyncSource
from hitparade.config.model import Deployment
from hitparade.config.windows import Calendar, Window
from hitparade.core.clock import Instant, now
from hitparade.core.errors import HitparadeError
from hitparade.core.formatting import seconds
from hitparade.lake.closing_runs import closing_runs
from hitparade.lake.read_only import ReadOnlyLake
from hitparade.lake.runs import read_runs
from hitparade.service.bodies import PeriodBody, PeriodsBody
from hitparade.service.lake_reader import LakeReader
from hitparade.service.operation import Operation
from hitparade.service.paging import cache_control, segment_members
from hitparade.service.parameters import BOARD_REQUIRED, BoardParameters, read_query
from hitparade.service.probes import SharedProbe
from hitparade.service.replies import Body, Reply
from hitparade.serving.addresses import Address
from hitparade.serving.finals.periods import PREVIOUS, no_periods, period_at

# Every open page asks, and each answer from the lake reads the whole table of runs.
_ENDS_KEPT_S = 5
_LAKE_WITHIN_S = 1


class PeriodRoutes:
    def __init__(self, deployment: Deployment, source: AsyncSource, lake: LakeReader) -> None:
        self._deployment = deployment
        self._source = source
        self._lake = lake
        self._board = BoardParameters(deployment)
        self._ends: dict[Window, SharedProbe[list[Instant]]] = {}

    def operations(self) -> list[Operation]:
        summary = "A board's periods, the latest first"
        route = Operation(
            "GET", "/v1/periods", self._list, "read", summary, self._board.schemas, BOARD_REQUIRED
        )
        return [route] if any(window.has_finals for window in self._deployment.windows.values()) else []

    async def _list(self, request: Request) -> Reply[PeriodsBody]:
        address = self._board.address(read_query(request, self._board.schemas))
        window = self._deployment.windows[address.window].local_to(address.dimensions)
        if not window.has_finals:
            raise no_periods(window.name, "window")
        timezone = self._deployment.timezone
        days = Calendar("day", window.kind.timezone if isinstance(window.kind, Calendar) else timezone)
        as_of = await self._as_of(address)
        stored = await self._stored_ends(address, window)
        ends = set(await self._last_end(address) if stored is None else stored)
        starts = await self._leaderboard_starts(address)
        current = as_of + (as_of in ends)  # A board that is a final belongs to a period that is over.
        times = {current, *ends, *(start + 1 for start in starts or ())}
        found = {period for time in times if (period := period_at(window, time, timezone)).holds(time)}
        periods: list[PeriodBody] = [
            {
                "name": period.name,
                "first_day": period.first_day,
                "last_day": None if period.end is None else days.name(period.end - 1),
                "start": seconds(period.start),
                "end": None if period.end is None else seconds(period.end),
                "is_current": period.holds(current),
                "has_final": period.end in ends,
                "has_every_item": period.start in (starts or ()),
            }
            for period in sorted(found, key=lambda period: -period.start)
        ]
        content: PeriodsBody = {
            **segment_members(address),
            "periods": periods,
            "complete": stored is not None and starts is not None,
        }
        return Body.of(content).reply(request, cache_control(self._deployment))

    async def _as_of(self, address: Address) -> Instant:
        with suppress(HitparadeError):
            return (await self._source.read(address)).board_version.stamp.as_of
        return now()

    async def _stored_ends(self, address: Address, window: Window) -> list[Instant] | None:
        """Returns None if the lake has not answered in time."""

        def read(lake: ReadOnlyLake) -> list[Instant]:
            return list(closing_runs(lake, read_runs(lake), window.name, address.dimensions))

        if window not in self._ends:
            self._ends[window] = SharedProbe(partial(self._lake.ask, read), _LAKE_WITHIN_S, _ENDS_KEPT_S)
        return await self._ends[window].answer()

    async def _last_end(self, address: Address) -> list[Instant]:
        """A service that cannot reach the lake still has the last final in Redis."""
        with suppress(HitparadeError):
            final = await self._source.ask(lambda: self._source.memory.fetch_final(address, PREVIOUS))
            return [final.board_version.stamp.as_of]
        return []

    async def _leaderboard_starts(self, address: Address) -> list[Instant] | None:
        if not self._deployment.charts[address.chart].every_item:
            return []
        with suppress(HitparadeError):
            kept = await self._source.ask(Questions(self._source.leaderboards, address, None).periods)
            return [period.start for period in kept if period.start is not None]
        return None
