"""Which boards are published, and which of them are being read."""

from typing import cast

from redis import Redis

from hitparade.boards.connection import connect
from hitparade.boards.index import Index
from hitparade.boards.keys import Keys
from hitparade.boards.manifest import Manifest
from hitparade.clock import SECOND, now
from hitparade.config.model import Deployment, Place

_MOST_REPORTS = 100_000


def hot_places(url: str, deployment: Deployment) -> list[Place]:
    """The pinned places, then those read lately, latest first, as far as the budget of boards goes."""
    keys, settings = Keys(deployment.name), deployment.stream
    with connect(url) as client:
        _collect_reports(client, deployment)
        client.zremrangebyscore(keys.heat, "-inf", (now() - settings.hot_for) // SECOND)
        read = cast(list[str], client.zrevrange(keys.heat, 0, settings.max_hot_boards - 1))
    places, budget = dict.fromkeys(settings.pinned), settings.max_hot_boards
    for place in _places(read, deployment):
        if place not in places and (budget := budget - len(deployment.charts[place.chart].windows)) >= 0:
            places[place] = None
    return list(places)


def lost_places(url: str, deployment: Deployment, cursor: int) -> tuple[int, list[Place]]:
    """Those of which Redis has lost a board, among the next few; and the cursor that follows."""
    with connect(url) as client:
        cursor, lost = Index(client, Keys(deployment.name)).some_lost_boards(cursor)
    return cursor, _places(lost, deployment)


def last_live_version(url: str, deployment: Deployment) -> str | None:
    """None if Redis has lost that, the index or the manifest."""
    keys = Keys(deployment.name)
    with connect(url) as client:
        if Index(client, keys).is_lost() or not client.exists(keys.manifest):
            return None
        return cast(str | None, client.hget(keys.last_publication("live"), "version"))


def _collect_reports(client: Redis, deployment: Deployment) -> None:
    """Only a place with some published board gains heat, so made-up keys cannot push out real ones."""
    keys, boards = Keys(deployment.name), dict[str, str]()
    for key in cast(list[str], client.spop(keys.reads, _MOST_REPORTS)):
        for chart, values in _places([key], deployment):
            boards |= {
                keys.board(chart, window.name, values): key for window in deployment.charts[chart].windows
            }
    if boards:
        exists = client.smismember(keys.index, list(boards))
        if read := {key for key, known in zip(boards.values(), exists, strict=True) if known}:
            client.zadd(keys.heat, dict.fromkeys(read, now() // SECOND))


def _places(board_keys: list[str], deployment: Deployment) -> list[Place]:
    manifest, boards = Manifest.of(deployment), map(Keys(deployment.name).parse_board, board_keys)
    places = (
        Place(chart, tuple(values))
        for chart, window, values in boards
        if manifest.describes(chart, window, values)
    )
    return list(dict.fromkeys(places))
