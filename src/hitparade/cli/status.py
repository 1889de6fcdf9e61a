"""`hitparade status`. It reports a server that is down, and does not fail on it."""

import json
import socket
from argparse import Namespace
from typing import Any, cast
from urllib.parse import urlsplit

from hitparade.boards.board import Stamp
from hitparade.boards.connection import connect, without_password
from hitparade.boards.keys import Keys
from hitparade.clock import SECOND, format_instant
from hitparade.config.model import Deployment
from hitparade.console import counted
from hitparade.errors import UnavailableError
from hitparade.home import Home
from hitparade.schemas.tables import TABLES

_CONNECT_WITHIN_S = 0.3


def main(options: Namespace, deployment: Deployment, home: Home) -> None:
    redis_url, kafka = home.address("redis"), home.address("kafka")
    published = _last_publications(redis_url, Keys(deployment.name)) if redis_url else None
    status = {
        "name": deployment.name,
        "home": str(home.folder),
        "redis_url": redis_url and without_password(redis_url),
        "redis_up": published is not None,
        "kafka": kafka,
        "kafka_up": kafka is not None and any(_listens(f"//{server.strip()}") for server in kafka.split(",")),
        "topics": deployment.kafka.topics,
        "checkpoint": str(home.checkpoint(deployment.name)),
        "tables": {table: str(home.tables(deployment.name) / table) for table in TABLES},
        "published": published or {},
    }
    print(json.dumps(status, indent=2) if options.format == "json" else _as_text(status, home))


def _listens(url: str) -> bool:
    """Clients take seconds to give up on a server; a status should not."""
    try:
        address = urlsplit(url)
        port = address.port or (6379 if address.scheme else 9092)
        socket.create_connection((address.hostname, port), _CONNECT_WITHIN_S).close()
    except (OSError, ValueError):
        return False
    return True


def _last_publications(url: str, keys: Keys) -> dict[str, Any] | None:
    if url.startswith(("redis://", "rediss://")) and not _listens(url):
        return None
    try:
        with connect(url) as client:
            found = {layer: client.hgetall(keys.last_publication(layer)) for layer in ("live", "exact")}
    except UnavailableError:
        return None
    return {layer: _describe(cast(dict[str, str], fields)) for layer, fields in found.items() if fields}


def _describe(fields: dict[str, str]) -> dict[str, Any]:
    stamp = Stamp.from_fields(fields)
    times = {"as_of": stamp.as_of // SECOND, "generated_at": stamp.generated_at // SECOND}
    return {"boards": int(fields["boards"]), **times, "stale": stamp.is_stale, "version": stamp.version}


def _as_text(status: dict[str, Any], home: Home) -> str:
    def server(address: str | None, is_up: bool) -> str:
        return f"{address}  {'up' if is_up else 'DOWN'}" if address else "not started: run `hitparade up`"

    def boards(layer: str) -> str:
        if not (last := status["published"].get(layer)):
            return "none published" if status["redis_up"] else "unknown"
        stale = ", STALE" if last["stale"] else ""
        return f"{counted(last['boards'], 'board')} as of {format_instant(last['as_of'] * SECOND)}{stale}"

    lines = {
        "Deployment": status["name"],
        "Redis": server(status["redis_url"], status["redis_up"]),
        "Kafka": server(status["kafka"], status["kafka_up"]),
        "Topics": ", ".join(status["topics"]),
        "Live": boards("live"),
        "Exact": boards("exact"),
        "Tables": home.tables(status["name"]),
        "Checkpoint": status["checkpoint"],
    }
    return "\n".join(f"{label:<12}{text}" for label, text in lines.items())
