"""Finds what keeps Redis from holding the boards, and what it has lost of them."""

from collections.abc import Callable
from typing import Any

from redis import ResponseError

from hitparade.config.model import Deployment
from hitparade.core.errors import HitparadeError
from hitparade.serving.absence import lost
from hitparade.serving.board import LAYERS
from hitparade.serving.connection import connect, named
from hitparade.serving.fitness import primaries, require_no_eviction, require_scripts
from hitparade.serving.keys import Keys
from hitparade.serving.leaderboards.store import LeaderboardStore
from hitparade.serving.reader import BoardReader

_LOOKS = 3


def redis_problems(url: str, deployment: Deployment, *, has_run: bool) -> list[str]:
    """Returns problems that say what to run. `has_run` says that a batch run should have left boards."""
    checks: list[Callable[[Any], None]] = [
        lambda client: require_no_eviction(client, named(url)),
        require_scripts,
        lambda client: _require_everything(client, deployment, has_run),
    ]
    problems = []
    for check in checks:
        try:
            with connect(url) as client:
                check(client)
        except HitparadeError as error:
            problems.append(str(error).rstrip("."))
    return list(dict.fromkeys(problems))


def _require_everything(client: Any, deployment: Deployment, has_run: bool) -> None:
    keys = Keys(deployment.name)
    if not client.exists(keys.manifest):
        if has_run or client.exists(keys.index, *map(keys.last_publication, LAYERS)):
            raise lost("the boards")
        return
    reader = BoardReader(client, deployment.name)
    reader.require_every_board()
    keeps_every_item = any(chart.every_item for chart in deployment.charts.values())
    if keeps_every_item and deployment.is_known_as(reader.manifest.definition):
        # A look takes no lock, so a tick that writes meanwhile can spoil it.
        store = LeaderboardStore(client, deployment.name)
        if not any(store.is_whole(store.head().build) for _ in range(_LOOKS)):
            raise lost("keys of the leaderboards or counters")
    if any(_lacks_rank_function(server) for _, server in primaries(client)):
        raise lost("the function hitparade_rank")


def _lacks_rank_function(server: Any) -> bool:
    """A server that has no functions, or denies them to this user, is not expected to have it."""
    try:
        if not server.function_list("hitparade"):
            server.function_load("")
    except ResponseError as error:
        return "library metadata" in str(error)  # It would have taken a library that is not empty.
    return False
