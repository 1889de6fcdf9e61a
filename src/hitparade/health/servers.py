"""Finds out whether the servers answer, and what was last published."""

import socket
from urllib.parse import urlsplit

from hitparade.core.errors import UnavailableError
from hitparade.serving.condition import Publications, read_publications
from hitparade.serving.connection import connect
from hitparade.serving.keys import Keys
from hitparade.serving.plans import run_on
from hitparade.serving.refusals import RefusedError
from hitparade.serving.urls import server_urls

_CONNECT_WITHIN_S = 0.3


def kafka_listens(servers: str) -> bool:
    return any(_listens(f"//{server.strip()}") for server in servers.split(","))


def last_publications(url: str, keys: Keys) -> Publications | None:
    """Returns each layer's last publication, or None if Redis is down."""
    if url.startswith(("redis://", "rediss://")) and not any(map(_listens, server_urls(url))):
        return None
    try:
        with connect(url) as client:
            return run_on(client, read_publications(keys))
    except RefusedError:  # It is up, and `redis_problems` says what it refuses.
        return {}
    except UnavailableError:
        return None


def _listens(url: str) -> bool:
    """Tries a plain connection, since the clients take seconds to give up on a server."""
    try:
        address = urlsplit(url)
        port = address.port or (6379 if address.scheme else 9092)
        socket.create_connection((address.hostname, port), _CONNECT_WITHIN_S).close()
    except (OSError, ValueError):
        return False
    return True
