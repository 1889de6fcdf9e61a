"""`hitparade status` reports a server that is down, and fails on it only with `--check`."""

from argparse import Namespace
from typing import Any

from hitparade.config.model import Deployment
from hitparade.core.clock import format_duration, format_instant, now, to_instant
from hitparade.core.console import counted, printable
from hitparade.core.errors import HitparadeError
from hitparade.core.formatting import exact_json
from hitparade.core.home import Home
from hitparade.health.record import health_record
from hitparade.health.survey import Health, survey
from hitparade.schemas.tables import TABLES
from hitparade.serving.urls import without_password


def main(options: Namespace, deployment: Deployment, home: Home) -> None:
    health = survey(deployment, home)
    problems = health.problems()
    as_json = options.format == "json"
    print(exact_json(_as_record(health, home)) if as_json else _as_text(health, problems, home))
    if options.check and problems:
        raise HitparadeError(f"{deployment.name} needs attention: {'; '.join(problems)}.")


def _as_record(health: Health, home: Home) -> dict[str, Any]:
    name = health.deployment.name
    source = health.deployment.source
    return {
        **health_record(health),
        "home": str(home.folder),
        "redis_url": health.redis_url and without_password(health.redis_url),
        "kafka": health.kafka,
        "topics": health.deployment.kafka.topics,
        "source": source and str(source.place),
        "checkpoint": str(home.checkpoint(name)),
        "tables": {table: str(home.tables(name) / table) for table in TABLES},
    }


def _as_text(health: Health, problems: list[str], home: Home) -> str:
    name = health.deployment.name
    progress = health.progress
    redis = health.redis_url
    lines = {
        "Deployment": [name],
        "Redis": [_server(redis and without_password(redis), health.published is not None)],
        **({"Source": [str(source.place)]} if (source := health.deployment.source) else _kafka(health)),
        "Live": [_boards(health, "live")],
        "Exact": [_boards(health, "exact")],
        "Boundary": [_boundary(health)],
        "Last runs": [_run(row) for row in (progress.last_runs if progress else ())],
        "Tables": [str(home.tables(name))],
        "Checkpoint": [str(home.checkpoint(name))],
        "Problems": problems or ["none"],
    }
    return "\n".join(
        f"{'' if number else label:<12}{printable(text)}"
        for label, texts in lines.items()
        for number, text in enumerate(texts)
    )


def _kafka(health: Health) -> dict[str, list[str]]:
    return {
        "Kafka": [_server(health.kafka, health.kafka_up)],
        "Topics": [", ".join(health.deployment.kafka.topics)],
        "Lag": [_lag(health)],
    }


def _server(address: str | None, is_up: bool) -> str:
    return f"{address}  {'up' if is_up else 'DOWN'}" if address else "not started: run `hitparade up`"


def _lag(health: Health) -> str:
    if (lag := health.lag) is None:
        return "unknown"
    return f"{format_duration(lag.age)}, {counted(lag.messages, 'message')}" if lag.messages else "none"


def _boards(health: Health, layer: str) -> str:
    if health.published is None:
        return "unknown"
    if not (last := health.published.get(layer)):
        return "none published"
    as_of = format_instant(last.stamp.as_of)
    age = format_duration(now() - last.stamp.generated_at)
    stale = ", STALE" if last.stamp.is_stale else ""
    return f"{counted(last.boards, 'board')} as of {as_of}, published {age} ago{stale}"


def _boundary(health: Health) -> str:
    if not (health.progress and (boundary := health.progress.boundary)):
        return "none: run `hitparade batch hourly`"
    head = health.progress.head
    end = f" of {head.position:,}" if head else ""
    other = "" if boundary.definition == health.deployment.definition else ", under another definition"
    return f"{format_instant(boundary.mark.as_of)}, at log position {boundary.mark.position:,}{end}{other}"


def _run(row: dict[str, Any]) -> str:
    details = [
        row["received"] is not None and f"{row['counted']:,} of {row['received']:,} counted",
        row["live_overlap"] is not None and f"live overlap {row['live_overlap']:.1%}",
        row["repaired_items"] and f"{counted(row['repaired_items'], 'item')} repaired",
        row["findings"],
    ]
    lead = f"{format_instant(to_instant(row['as_of']))}  {row['kind']:<8}  {row['outcome']:<7}"
    return f"{lead}  {'; '.join(detail for detail in details if detail)}".rstrip()
