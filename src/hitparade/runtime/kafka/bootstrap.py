"""Finds a bootstrap server that answers.

kafka-python picks one at random, and spends all of its time on that one if it hangs.
"""

from collections.abc import Mapping
from contextlib import closing, suppress
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Any

from kafka.net.compat import KafkaNetClient

_HEAD_START_S = 0.2

_last_answered: dict[tuple[str, ...], str] = {}


def reachable(options: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the options of a client with just one server. Of several, it is one that answers."""
    if len(options["bootstrap_servers"]) == 1:
        return dict(options)
    return {**options, "bootstrap_servers": [_answering_server(options)]}


def _answering_server(options: Mapping[str, Any]) -> str:
    """The one that answered last time has a head start, so that usually no other is asked."""
    servers = tuple(options["bootstrap_servers"])
    favourite = _last_answered.get(servers, servers[0])
    outcomes: SimpleQueue[str | Exception] = SimpleQueue()
    _greet(favourite, options, outcomes)
    with suppress(Empty):
        if isinstance(early := outcomes.get(timeout=_HEAD_START_S), str):
            return early
        outcomes.put(early)
    others = set(servers) - {favourite}
    for server in others:
        _greet(server, options, outcomes)
    failures = []
    while isinstance(outcome := outcomes.get(), Exception):
        failures.append(outcome)
        if len(failures) > len(others):
            raise outcome
    _last_answered[servers] = outcome
    return outcome


def _greet(server: str, options: Mapping[str, Any], outcomes: SimpleQueue[str | Exception]) -> None:
    """It runs as a daemon, so that a command can end while a server keeps it waiting."""

    def greet() -> None:
        try:
            with closing(KafkaNetClient(**{**options, "bootstrap_servers": [server]})) as client:
                client.check_version(timeout_ms=options["bootstrap_timeout_ms"])
            outcomes.put(server)
        except Exception as error:
            outcomes.put(error)

    Thread(target=greet, daemon=True).start()
