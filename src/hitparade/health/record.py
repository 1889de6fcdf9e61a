"""Gives a survey the JSON members that `hitparade status` and the service's status route share."""

from datetime import datetime
from decimal import Decimal
from typing import Any, TypedDict

from hitparade.core.clock import SECOND, to_instant
from hitparade.core.formatting import seconds
from hitparade.health.survey import Health
from hitparade.serving.condition import LastPublication


class PublicationRecord(TypedDict):
    boards: int
    as_of: int
    generated_at: int
    stale: bool
    version: str


class LagRecord(TypedDict):
    messages: int
    seconds: int


class BoundaryRecord(TypedDict):
    run: int
    as_of: Decimal
    log_position: int


class HealthRecord(TypedDict):
    name: str
    redis_up: bool
    kafka_up: bool
    published: dict[str, PublicationRecord]
    lag: LagRecord | None
    seam: BoundaryRecord | None  # Programs read the batch boundary under this name.
    last_runs: list[dict[str, Any]]
    problems: list[str]


def health_record(health: Health) -> HealthRecord:
    lag = health.lag
    progress = health.progress
    run = progress.boundary if progress else None
    return {
        "name": health.deployment.name,
        "redis_up": health.published is not None,
        "kafka_up": health.kafka_up,
        "published": {layer: _publication(last) for layer, last in (health.published or {}).items()},
        "lag": {"messages": lag.messages, "seconds": lag.age // SECOND} if lag else None,
        "seam": {"run": run.number, "as_of": seconds(run.mark.as_of), "log_position": run.mark.position}
        if run
        else None,
        "last_runs": [
            {key: seconds(to_instant(v)) if isinstance(v, datetime) else v for key, v in row.items()}
            for row in (progress.last_runs if progress else ())
        ],
        "problems": health.problems(),
    }


def _publication(last: LastPublication) -> PublicationRecord:
    stamp = last.stamp
    return {
        "boards": last.boards,
        "as_of": stamp.as_of // SECOND,
        "generated_at": stamp.generated_at // SECOND,
        "stale": stamp.is_stale,
        "version": stamp.version,
    }
