"""Checks that a Redis can hold the boards: it takes writes, runs scripts, and evicts no key of ours.

Nothing here changes Redis.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, cast

from redis import OutOfMemoryError, RedisCluster, ResponseError

from hitparade.serving.refusals import RefusedError, known_refusal

# With this first line, a replica or a full server refuses the script, though it writes nothing.
_PROBE = "#!lua\nreturn 1"


def primaries(client: Any) -> Iterator[tuple[str, Any]]:
    """Yields the words that name each primary within a Cluster, and a client for it."""
    if not isinstance(client, RedisCluster):
        yield "", client
        return
    for node in cast(Any, client).get_primaries():
        yield f" on its node {node.name}", client.get_redis_connection(node)


def require_scripts(client: Any) -> None:
    """Raises if Redis cannot run scripts, which is also so if it is full or is a replica."""
    for _, server in primaries(client):
        try:
            server.eval(_PROBE, 0)
        except ResponseError as error:
            if known_refusal(error):  # A managed service may only object that the probe has no key.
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
        require_scripts(client)
