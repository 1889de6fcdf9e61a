"""Puts one worker together."""

import asyncio
import gc
import os
import signal
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from hitparade.client.links import AsyncLink
from hitparade.client.sources import AsyncSource
from hitparade.config.model import Deployment
from hitparade.home import Home
from hitparade.service.access import Access
from hitparade.service.cursors import Pins
from hitparade.service.lake_reader import LakeReader
from hitparade.service.openapi import document
from hitparade.service.outbox import Outbox
from hitparade.service.paging import Pager
from hitparade.service.replies import Body, reply
from hitparade.service.routes.admin import AdminRoutes
from hitparade.service.routes.charts import ChartRoutes
from hitparade.service.routes.counters import CounterRoutes
from hitparade.service.routes.events import EventRoutes
from hitparade.service.routes.history import HistoryRoutes
from hitparade.service.routes.leaderboards import LeaderboardRoutes
from hitparade.service.routes.moderation import ModerationRoutes
from hitparade.service.routes.operations import OperationsRoutes
from hitparade.service.routes.popular import PopularRoutes
from hitparade.service.routes.site import site_routes

_REDIS_TIMEOUT_S = 1
_OBJECTS_PER_COLLECTION = 50_000


def create_app(deployment: Deployment, home: Home, redis_url: str, supervisor: int | None) -> Starlette:
    """With `supervisor`, a process id, the worker ends when that process does."""
    settings, access = deployment.service, Access(deployment)
    urls = redis_url, home.redis_read_url
    source = AsyncSource(AsyncLink, deployment.name, *urls, _REDIS_TIMEOUT_S, settings.memory // 2)
    pins, lake = Pins(source, settings), LakeReader(home, deployment)
    pager = Pager(deployment, pins)
    popular = PopularRoutes(deployment, settings.popular, source, pager, pins) if settings.popular else None
    events = EventRoutes(deployment, outbox := Outbox(deployment, home))
    takes_events = home.address("kafka") and not deployment.kafka.avro
    operations = [
        *ChartRoutes(deployment, source, pager).operations(),
        *events.operations(),
        *LeaderboardRoutes(deployment, source, events).operations(),
        *CounterRoutes(deployment, source, lake, events).operations(),
        *HistoryRoutes(deployment, lake, pager).operations(),
        *(popular.operations() if popular else ()),
        *AdminRoutes(lake).operations(),
        *ModerationRoutes(lake, home).operations(),
        *OperationsRoutes(deployment, home, source, outbox if takes_events else None).operations(),
    ]

    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        watching = asyncio.create_task(_end_with(supervisor))
        if takes_events:
            outbox.start()
        # A full collection would walk every imported module, and hold up all requests meanwhile.
        gc.freeze()
        gc.set_threshold(_OBJECTS_PER_COLLECTION)
        yield
        watching.cancel()
        await asyncio.gather(outbox.close(), source.close())
        if popular and popular.check:
            await popular.check.close()

    async def no_route(request: Request, error: Exception) -> Response:
        assert isinstance(error, HTTPException)
        valid = [f"{operation.method} {operation.path}" for operation in operations]
        return reply(
            {"error": error.detail.lower(), "field": None, "valid": valid}, error.status_code, error.headers
        )

    routes = [operation.route(access) for operation in operations]
    routes += site_routes(Body.of(document(deployment, operations, access)))
    app = Starlette(routes=routes, lifespan=lifespan, exception_handlers={HTTPException: no_route})
    app.router.redirect_slashes = False
    return app


async def _end_with(supervisor: int | None) -> None:
    """A supervisor that is killed outright would leave its workers holding the port."""
    if supervisor:
        while os.getppid() == supervisor:
            await asyncio.sleep(1)
        signal.raise_signal(signal.SIGTERM)
