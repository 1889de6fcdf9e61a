"""Surveys the state of a deployment, and says what in it needs attention."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from hitparade.config.model import Deployment
from hitparade.core.clock import MINUTE, format_duration, format_instant, now
from hitparade.core.delta_access import has_table
from hitparade.core.errors import HitparadeError, UnavailableError
from hitparade.core.home import Home
from hitparade.health.servers import kafka_listens, last_publications
from hitparade.health.storage import redis_problems
from hitparade.serving.condition import Publications, served_stamp, stopped_stream
from hitparade.serving.keys import Keys

if TYPE_CHECKING:
    from hitparade.health.lag import Lag
    from hitparade.health.progress import Progress

_RUN_TAKES = 30 * MINUTE  # `batch.fresh_for` counts from a run's end, and its `as_of` is earlier.


@dataclass(frozen=True)
class Health:
    deployment: Deployment
    redis_url: str | None
    published: Publications | None
    """It is None if Redis is down."""
    kafka: str | None
    kafka_up: bool
    lag: "Lag | None"
    progress: "Progress | None"
    """It is None if there are no tables yet, or if they cannot be read."""
    refusal: str | None
    """Says why the tables cannot be read."""
    slips: list[str]
    redis_problems: list[str]

    def problems(self) -> list[str]:
        return [*self.slips, *self.redis_problems, *self._of_boards(), *self._of_intake(), *self._of_batch()]

    def _of_boards(self) -> Iterator[str]:
        if self.published is None:
            yield "Redis is down: run `hitparade up`, or check HITPARADE_REDIS_URL"
        elif stamp := stopped_stream(self.published):
            age = format_duration(now() - stamp.generated_at)
            yield (
                f"the stream has stopped: it last published {age} ago, so run `hitparade stream`. "
                "To go on with batch runs alone, run `hitparade rebuild` once"
            )
        elif (stamp := served_stamp(self.published)) and stamp.is_stale:
            age = format_duration(now() - stamp.generated_at)
            command = "stream" if stamp.layer == "live" else "batch hourly"
            yield (
                f"the {stamp.layer} boards are stale: they were published {age} ago, "
                f"so run `hitparade {command}`"
            )

    def _of_intake(self) -> Iterator[str]:
        if self.deployment.source:
            return
        has_streamed = self.progress and self.progress.head and self.progress.head.offsets
        if not self.kafka_up and (self.kafka or has_streamed):
            yield "Kafka is down: run `hitparade up`, or check HITPARADE_KAFKA"
        if self.lag:
            yield from self.lag.problems()

    def _of_batch(self) -> Iterator[str]:
        if self.progress is None:
            yield from filter(None, [self.refusal])
            return
        yield from self.progress.problems
        boundary = self.progress.boundary
        since = boundary.mark.as_of if boundary else self.progress.first_write
        if since is not None and now() - since > self.deployment.batch.fresh_for + _RUN_TAKES:
            last = f"its last run is as of {format_instant(since)}" if boundary else "it has never run"
            yield f"the batch is behind: {last}, so run `hitparade batch hourly`"


def survey(deployment: Deployment, home: Home, *, may_be_denied: bool = False) -> Health:
    """With `may_be_denied`, a user who may not read Kafka only lacks the lag, as the service may.

    Delta's and Kafka's clients are slow to import, so each waits until there is something to ask.
    """
    redis_url = home.address("redis")
    kafka = None if deployment.source else home.address("kafka")
    tables = home.tables(deployment.name)
    published = last_publications(redis_url, Keys(deployment.name)) if redis_url else None
    progress = lag = refusal = None
    kafka_up = kafka is not None and kafka_listens(kafka)
    slips = []
    has_lake = has_table(tables / "events")
    if has_lake or published is not None:
        from hitparade.health.progress import read_progress
        from hitparade.health.slips import find_slips
        from hitparade.lake.read_only import ReadOnlyLake

        try:
            lake = ReadOnlyLake(tables, deployment) if has_lake else None
            progress = read_progress(lake) if lake else None
            slips = find_slips(None if published is None else redis_url, Keys(deployment.name), tables, lake)
        except HitparadeError as error:
            refusal = str(error).rstrip(".")
    if kafka and kafka_up and not refusal and (progress is None or progress.head):
        from hitparade.health.lag import measure_lag
        from hitparade.runtime.kafka import Broker
        from hitparade.runtime.kafka.failures import DeniedError

        try:
            read = progress.head.offsets if progress and progress.head else {}
            lag = measure_lag(Broker(kafka, deployment.kafka), read)
        except UnavailableError as error:
            kafka_up = may_be_denied and isinstance(error, DeniedError)
    of_redis = []
    if redis_url and published is not None:
        of_redis = redis_problems(redis_url, deployment, has_run=bool(progress and progress.boundary))
    return Health(deployment, redis_url, published, kafka, kafka_up, lag, progress, refusal, slips, of_redis)
