"""Holds what a worker keeps for as long as it runs, and makes a deployment's routes from that."""

import asyncio

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute

from hitparade.client.sources import AsyncSource
from hitparade.config.model import Deployment
from hitparade.core.home import Home
from hitparade.service.access import Access, Tokens
from hitparade.service.bodies import ErrorBody
from hitparade.service.cursors import KeptVersions
from hitparade.service.effects import Effects
from hitparade.service.lake_reader import LakeReader
from hitparade.service.openapi import document
from hitparade.service.operation import Operation
from hitparade.service.outbox import Outbox
from hitparade.service.paging import Pager
from hitparade.service.permissions import PermissionCheck
from hitparade.service.publications import PublicationWatch
from hitparade.service.replies import Body, reply
from hitparade.service.routes.admin import AdminRoutes
from hitparade.service.routes.charts import ChartRoutes
from hitparade.service.routes.counters import CounterRoutes
from hitparade.service.routes.events import EventRoutes
from hitparade.service.routes.history import HistoryRoutes
from hitparade.service.routes.items import ItemRoutes
from hitparade.service.routes.leaderboards import LeaderboardRoutes
from hitparade.service.routes.moderation import ModerationRoutes
from hitparade.service.routes.operations import OperationsRoutes
from hitparade.service.routes.periods import PeriodRoutes
from hitparade.service.routes.popular import PopularRoutes
from hitparade.service.routes.site import site_routes
from hitparade.service.subscriptions import Subscriptions
from hitparade.serving.links import AsyncLink

_REDIS_TIMEOUT_S = 1


class Worker:
    """Remembered boards, cursors and events on their way to Kafka outlast a change of deployment."""

    def __init__(self, deployment: Deployment, home: Home, redis_url: str, *, is_trial: bool) -> None:
        settings = deployment.service
        urls = (redis_url, home.redis_read_url)
        self._home = home
        self._tokens = Tokens()
        self._is_trial = is_trial
        self._source = AsyncSource(AsyncLink, deployment.name, *urls, _REDIS_TIMEOUT_S, settings.memory // 2)
        self._kept = KeptVersions(self._source, settings)
        self._publications = PublicationWatch(self._source)
        self._subscriptions = Subscriptions(self._publications, settings.subscribers)
        self._outbox = Outbox(deployment, home)
        self._check: PermissionCheck | None = None

    def serve(self, deployment: Deployment) -> list[BaseRoute]:
        """Returns the routes. A request that is under way ends on those that it began with."""
        is_private = bool(deployment.service.private)
        access = Access(self._tokens, deployment.name, is_private=is_private, is_trial=self._is_trial)
        reads_json = not (deployment.source or deployment.kafka.has_schemas)
        takes_events = reads_json and bool(self._home.address("kafka"))
        operations = self._operations(deployment, access, takes_events=takes_events)
        routes: list[BaseRoute] = [operation.route(access) for operation in operations]
        routes += site_routes(deployment, Body.of(document(deployment, operations, access)), access)
        if takes_events:
            self._outbox.connect(deployment)
        self._subscriptions.end_all()  # The new deployment may show less.
        self._access = access
        self._valid = [f"{each.method} {each.path}" for each in operations]
        return routes

    async def no_route(self, request: Request, error: Exception) -> Response:
        """Refuses an unknown route. Only those who may read the reference are told the valid ones."""
        assert isinstance(error, HTTPException)
        content: ErrorBody = {"error": error.detail.lower(), "field": None}
        if not self._access.refusal("read", request):
            content["valid"] = self._valid
        return reply(content, error.status_code, error.headers)

    def stop_waiting(self) -> None:
        """Ends the requests that would hold up a shutdown."""
        self._publications.close()
        self._subscriptions.end_all()

    async def close(self) -> None:
        await asyncio.gather(self._outbox.close(), self._source.close())
        if self._check:
            await self._check.close()

    def _operations(self, deployment: Deployment, access: Access, *, takes_events: bool) -> list[Operation]:
        home = self._home
        source = self._source
        pager = Pager(deployment, self._kept)
        events = EventRoutes(deployment, self._outbox)
        effects = Effects(source, self._publications, deployment.service.longest_wait)
        readers_lake = LakeReader(home, deployment)
        admins_lake = LakeReader(home, deployment)
        return [
            *ChartRoutes(deployment, source, readers_lake, pager, self._subscriptions).operations(),
            *ItemRoutes(deployment, source, readers_lake).operations(),
            *PeriodRoutes(deployment, source, readers_lake).operations(),
            *events.operations(),
            *LeaderboardRoutes(deployment, source, events, effects).operations(),
            *CounterRoutes(deployment, source, readers_lake, events, effects).operations(),
            *HistoryRoutes(deployment, readers_lake, pager).operations(),
            *self._feed(deployment, pager, access),
            *AdminRoutes(admins_lake).operations(),
            *ModerationRoutes(admins_lake, home).operations(),
            *OperationsRoutes(deployment, home, source, self._outbox if takes_events else None).operations(),
        ]

    def _feed(self, deployment: Deployment, pager: Pager, access: Access) -> list[Operation]:
        feed = deployment.service.popular
        check = deployment.service.check
        if feed is None or feed.permission is None:
            return []
        if check and self._check is None:  # the policy never replaces a check
            self._check = PermissionCheck(check)
        parts = self._source, pager, self._kept, self._check, access.links, self._subscriptions
        return PopularRoutes(deployment, feed, *parts).operations()
