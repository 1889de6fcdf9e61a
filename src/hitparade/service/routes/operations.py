"""Serves what tells how a deployment is doing: the probes, the metrics, the condition and the status."""

import asyncio
import json
from collections.abc import Iterator
from contextlib import suppress
from typing import TypeVar

from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily
from starlette.requests import Request
from starlette.responses import Response

from hitparade.client.sources import AsyncSource
from hitparade.config.model import Deployment
from hitparade.core.clock import SECOND, now
from hitparade.core.errors import HitparadeError
from hitparade.core.formatting import seconds
from hitparade.core.home import Home
from hitparade.health.lag import Lag, measure_lag
from hitparade.health.record import health_record
from hitparade.health.survey import survey
from hitparade.runtime.kafka import Broker
from hitparade.runtime.kafka.failures import DeniedError
from hitparade.service.bodies import ConditionBody, HealthBody, ServerMembers, StatusBody
from hitparade.service.metrics import exposition
from hitparade.service.operation import Operation
from hitparade.service.outbox import Outbox
from hitparade.service.parameters import read_query
from hitparade.service.probes import SharedProbe
from hitparade.service.replies import Body, RefusalError, Reply, reply
from hitparade.service.troubles import report
from hitparade.serving.condition import Publications, condition_of, read_publications
from hitparade.serving.links import one

_Answer = TypeVar("_Answer")

_SURVEY_WITHIN_S = 18


class OperationsRoutes:
    def __init__(
        self, deployment: Deployment, home: Home, source: AsyncSource, outbox: Outbox | None
    ) -> None:
        self._deployment = deployment
        self._home = home
        self._source = source
        self._outbox = outbox
        has_kafka = bool(home.address("kafka")) and not deployment.source
        self._kafka = SharedProbe(self._reach_kafka) if has_kafka else None
        self._survey = SharedProbe(
            lambda: asyncio.to_thread(survey, deployment, home, may_be_denied=True), _SURVEY_WITHIN_S
        )
        self._lag = SharedProbe(self._measure_lag) if has_kafka else None

    def operations(self) -> list[Operation]:
        return [
            Operation("GET", "/healthz", self._health, None, "Whether this worker runs"),
            Operation("GET", "/readyz", self._readiness, None, "Whether Redis and Kafka answer"),
            Operation("GET", "/metrics", self._metrics, "read", "Metrics for Prometheus"),
            Operation("GET", "/v1/condition", self._condition, "read", "Whether boards are being published"),
            Operation("GET", "/v1/admin/status", self._status, "admin", "What `hitparade status` shows"),
        ]

    async def _health(self, request: Request) -> Reply[HealthBody]:
        return reply({"status": "ok"})

    async def _readiness(self, request: Request) -> Reply[HealthBody]:
        probe = self._kafka if self._outbox else None
        redis, kafka = await asyncio.gather(self._publications(), _answer_of(probe))
        parts: ServerMembers = {"redis": redis is not None}
        if self._outbox:
            parts["kafka"] = bool(kafka) and self._outbox.is_connected
        if down := [name.title() for name, is_up in parts.items() if not is_up]:
            raise RefusalError(503, f"no answer from {' or '.join(down)}", **parts)
        return reply({"status": "ok", **parts})

    async def _metrics(self, request: Request) -> Response:
        published, kafka, lag = await asyncio.gather(
            self._publications(), _answer_of(self._kafka), _answer_of(self._lag)
        )
        servers = {"redis": published is not None} | (
            {} if self._deployment.source else {"kafka": bool(kafka)}
        )
        text = exposition(_gauges(servers, published, lag))
        return Body(text, "text/plain; version=0.0.4").reply(request, "no-store")

    async def _condition(self, request: Request) -> Reply[ConditionBody]:
        read_query(request)
        return reply(self._condition_of(await self._publications()))

    async def _status(self, request: Request) -> Reply[StatusBody]:
        read_query(request)
        if (health := await self._survey.answer()) is None:
            raise RefusalError(503, "the servers and the lake have not all answered yet")
        has_run = bool(health.progress and health.progress.boundary)
        content: StatusBody = {
            **health_record(health),
            **self._condition_of(health.published, has_run=has_run),
            "title": self._deployment.service.title,
            "reads_kafka": not self._deployment.source,
            "has_lake": health.progress is not None,
        }
        return reply(content)

    def _condition_of(self, published: Publications | None, *, has_run: bool = False) -> ConditionBody:
        had_boards = has_run or self._source.memory.manifest is not None
        condition, stamp = condition_of(published, had_boards=had_boards)
        return {"condition": condition, "since": seconds(stamp.generated_at) if stamp else None}

    async def _publications(self) -> Publications | None:
        """Returns None if Redis is down."""
        try:
            return await self._source.ask(lambda: read_publications(self._source.keys))
        except HitparadeError as error:
            report(str(error))
            return None

    async def _reach_kafka(self) -> bool:
        """It only asks for the topics' ids, so a user who may not read them is ready too."""
        return bool(await asyncio.to_thread(Broker(self._home.kafka, self._deployment.kafka).topic_ids))

    async def _measure_lag(self) -> Lag | None:
        offsets = None
        with suppress(HitparadeError):
            offsets = await self._source.ask(lambda: one("GET", self._source.keys.offsets))
        broker = Broker(self._home.kafka, self._deployment.kafka)
        with suppress(DeniedError):  # The service need not be allowed to read events.
            return await asyncio.to_thread(measure_lag, broker, json.loads(offsets or "{}"))
        return None


async def _answer_of(probe: SharedProbe[_Answer] | None) -> _Answer | None:
    return await probe.answer() if probe else None


def _gauges(servers: dict[str, bool], published: Publications | None, lag: Lag | None) -> Iterator[Metric]:
    up = GaugeMetricFamily("hitparade_up", "Whether a server answers", labels=["server"])
    for server, is_up in servers.items():
        up.add_metric([server], is_up)
    age = GaugeMetricFamily("hitparade_board_age_seconds", "Since a layer last published", labels=["layer"])
    for layer, last in (published or {}).items():
        age.add_metric([layer], max(0, now() - last.stamp.generated_at) / SECOND)
    yield from (up, age)
    if lag and published is not None:  # Redis has the offsets that it is measured from
        yield GaugeMetricFamily("hitparade_lag_messages", "Messages that no board counts yet", lag.messages)
        yield GaugeMetricFamily("hitparade_lag_seconds", "The age of the first of those", lag.age / SECOND)
