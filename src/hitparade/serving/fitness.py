"""Checks that a Redis can hold the boards: it takes writes, runs functions, and evicts no key of ours.

Nothing here changes Redis.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, cast

from redis import OutOfMemoryError, RedisCluster, ResponseError

from hitparade.serving.refusals import RefusedError

# A server that can do both refuses these for their arguments, in the words given. Others refuse sooner.
_PROBES = {("FUNCTION", "LOAD", ""): "library metadata", ("FCALL", "hitparade_none", 0): "function not found"}


def primaries(client: Any) -> Iterator[tuple[str, Any]]:
    """Yields the words that name each primary within a Cluster, and a client for it."""
    if not isinstance(client, RedisCluster):
        yield "", client
        return
    for node in cast(Any, client).get_primaries():
        yield f" on its node {node.name}", client.get_redis_connection(node)


def require_functions(client: Any) -> None:
    """Raises if Redis cannot load or call functions, which is also so if it is full or is a replica."""
    for _, server in primaries(client):
        for command, expected in _PROBES.items():
            try:
                server.execute_command(*command)
            except ResponseError as error:
                if expected not in str(error).lower():
                    raise


def require_no_eviction(client: Any, name: str) -> None:
    """The `volatile-` policies take only keys that expire, which no board does."""
    for where, server in primaries(client):
        memory = {}
        with suppress(ResponseError):  # The user may not be allowed to ask. Readers still notice each loss.
            memory = server.info("memory")
        policy = memory.get("maxmemory_policy", "")
        if memory.get("maxmemory") and policy.startswith("allkeys"):
            raise RefusedError(
                f"{name} evicts keys{where}, so it would lose boards: its policy is {policy}. "
                "Run `redis-cli CONFIG SET maxmemory-policy noeviction`, and put that in its configuration."
            )


def require_fit(client: Any, name: str) -> None:
    """A full Redis passes, since the job may be the one to remove what a killed job left in it."""
    require_no_eviction(client, name)
    with suppress(OutOfMemoryError):
        require_functions(client)
