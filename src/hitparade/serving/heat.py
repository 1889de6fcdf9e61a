"""Tracks heat, which is how lately a board was read. The stream publishes hot boards first."""

from collections.abc import Iterable
from typing import cast

from redis import Redis

from hitparade.config.chart import Segment
from hitparade.config.model import Deployment
from hitparade.core.clock import SECOND, now
from hitparade.serving.addresses import Address
from hitparade.serving.connection import connect
from hitparade.serving.index import BoardIndex
from hitparade.serving.keys import Keys
from hitparade.serving.manifest import Manifest
from hitparade.serving.plans import Plan, one

_MOST_REPORTS = 100_000


def report_reads(
    keys: Keys, manifest: Manifest | None, doubtful: Iterable[Address], sure: Iterable[str] = ()
) -> Plan[None]:
    """Reports reads to the stream. `sure` has the keys of boards that are known to exist.

    A doubtful board is reported only if its segment has a board in some window, so that made-up dimension
    values cannot grow Redis.
    """
    charts = manifest.charts if manifest else {}
    siblings = [
        (sibling, address.key)
        for address in doubtful
        if address.chart in charts
        for sibling in keys.boards(address.chart, charts[address.chart]["windows"], address.values)
    ]
    read = set(sure)
    if siblings:
        exists = yield from one("SMISMEMBER", keys.index, *(sibling for sibling, _ in siblings))
        read |= {key for (_, key), is_there in zip(siblings, exists, strict=True) if is_there}
    if read:
        yield from one("SADD", keys.reads, *read)


def hot_segments(url: str, deployment: Deployment) -> list[Segment]:
    """Returns the pinned segments, then those that were read last, as far as the budget of boards goes."""
    keys = Keys(deployment.name)
    settings = deployment.stream
    with connect(url) as client:
        _collect_reports(client, deployment)
        client.zremrangebyscore(keys.heat, "-inf", (now() - settings.hot_for) // SECOND)
        read = cast(list[str], client.zrevrange(keys.heat, 0, settings.max_hot_boards - 1))
    segments = dict.fromkeys(settings.pinned)
    budget = settings.max_hot_boards
    for segment in _segments(read, deployment):
        if segment not in segments:
            budget -= len(deployment.charts[segment.chart].windows)
            if budget < 0:
                break
            segments[segment] = None
    return list(segments)


def lost_segments(url: str, deployment: Deployment, cursor: int) -> tuple[int, list[Segment]]:
    """Looks at the next few boards, and returns the next cursor and the segments that have lost one."""
    with connect(url) as client:
        cursor, lost = BoardIndex(client, Keys(deployment.name)).some_lost_boards(cursor)
    return cursor, _segments(lost, deployment)


def last_live_version(url: str, deployment: Deployment) -> str | None:
    """Returns None if Redis has lost that version, the index or the manifest."""
    keys = Keys(deployment.name)
    with connect(url) as client:
        if BoardIndex(client, keys).is_lost() or not client.exists(keys.manifest):
            return None
        return cast(str | None, client.hget(keys.last_publication("live"), "version"))


def _collect_reports(client: Redis, deployment: Deployment) -> None:
    """Only a segment with some published board gains heat, so made-up keys cannot push out real ones."""
    keys = Keys(deployment.name)
    boards = dict[str, str]()
    for key in cast(list[str], client.spop(keys.reads, _MOST_REPORTS)):
        for chart, values in _segments([key], deployment):
            boards |= {
                keys.board(chart, window.name, values): key for window in deployment.charts[chart].windows
            }
    if boards:
        exists = client.smismember(keys.index, list(boards))
        if read := {key for key, known in zip(boards.values(), exists, strict=True) if known}:
            client.zadd(keys.heat, dict.fromkeys(read, now() // SECOND))


def _segments(board_keys: list[str], deployment: Deployment) -> list[Segment]:
    manifest = Manifest.of(deployment)
    boards = map(Keys(deployment.name).parse_board, board_keys)
    segments = (
        Segment(chart, tuple(values))
        for chart, window, values in boards
        if manifest.describes(chart, window, values)
    )
    return list(dict.fromkeys(segments))
