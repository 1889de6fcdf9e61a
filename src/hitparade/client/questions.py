"""What both clients ask, and what they make of the answers."""

from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from typing import TypeVar

from hitparade.client.leaderboards import Questions
from hitparade.client.memory import Fetched, Memory
from hitparade.client.results import Board, Chart, Entry, Rank
from hitparade.core.clock import SECOND, to_datetime
from hitparade.core.errors import InputError
from hitparade.core.home import Home
from hitparade.serving.absence import UndefinedBoardError, find_lost
from hitparade.serving.addresses import Address, addresses_with, find_address, read_id
from hitparade.serving.keys import Keys
from hitparade.serving.leaderboards.reads import LeaderboardFinder
from hitparade.serving.links import Plan
from hitparade.serving.manifest import Manifest

MEMORY = 64_000_000

_Result = TypeVar("_Result")


def redis_urls(url: str | None, read_url: str | None) -> tuple[str, str | None]:
    if url is not None:
        return url, read_url
    home = Home.from_environment()
    return home.redis_url, read_url or home.redis_read_url


def charts(memory: Memory) -> Plan[list[Chart]]:
    shapes = (yield from memory.read_manifest()).charts
    return [Chart(name, s["measure"], s["by"], s["rollup"], s["windows"]) for name, s in shapes.items()]


def address(
    keys: Keys, memory: Memory, chart: str, window: str, given: Mapping[str, object]
) -> Plan[Address]:
    """Asks Redis only if the manifest at hand does not have the board."""
    if memory.manifest:
        try:
            return find_address(keys, memory.manifest, chart, window, _texts(given))
        except InputError:
            pass
    return find_address(keys, (yield from memory.read_manifest()), chart, window, _texts(given))


def of_leaderboard(
    leaderboards: LeaderboardFinder,
    memory: Memory,
    asked: tuple[str, str, object, Mapping[str, object]],
    question: Callable[[Questions], Plan[_Result]],
) -> Plan[_Result]:
    """`asked` has the chart, the window, the season and the dimensions."""
    chart, window, season, given = asked

    def attempt() -> Plan[_Result]:
        where = yield from address(leaderboards.keys, memory, chart, window, given)
        return (yield from question(Questions(leaderboards, where, None if season is None else str(season))))

    try:
        return (yield from attempt())
    except UndefinedBoardError:  # the manifest at hand is outdated
        yield from memory.read_manifest()
        return (yield from attempt())


def board(where: Address, reading: Fetched, k: int | None) -> Board:
    if k is not None and k < 1:
        raise InputError(f"k must be 1 or more, not {k}")
    board_version = reading.board_version
    stamp = reading.board_version.stamp
    top = [
        Entry(rank, item, Decimal(score), movement, previous, None if count is None else Decimal(count), name)
        for rank, item, score, movement, previous, count, name in board_version.lines(0, k)
    ]
    baseline = (
        to_datetime(int(Decimal(board_version.compared_with) * SECOND))
        if board_version.compared_with
        else None
    )
    return Board(
        chart=where.chart,
        window=where.window,
        dimensions=where.dimensions,
        top=top,
        total=board_version.total,
        as_of=to_datetime(stamp.as_of),
        generated_at=to_datetime(stamp.generated_at),
        layer=stamp.layer,
        stale=reading.is_stale,
        version=stamp.version,
        compared_with=baseline,
        max_error=None if board_version.max_error is None else Decimal(board_version.max_error),
    )


def ranks(
    keys: Keys, memory: Memory, item_id: str, given: Mapping[str, object]
) -> Plan[tuple[list[Address], list[Rank]]]:
    """The boards that were searched, inside Redis, and the item's ranks on them."""
    manifest: Manifest = memory.manifest or (yield from memory.read_manifest())
    boards = addresses_with(keys, manifest, _texts(given))
    item = read_id(item_id)
    lookups = (("FCALL_RO", "hitparade_rank", 1, each.key, item) for each in boards)
    fields, hidden_tag, *replies = yield [
        ("HGETALL", keys.manifest),
        ("HGET", keys.amendments, "hidden_tag"),
        *lookups,
        *(("EXISTS", each.key) for each in boards),
    ]
    if (yield from memory.note(fields, hidden_tag)).definition != manifest.definition:
        return (yield from ranks(keys, memory, item_id, given))
    absent = [each.key for each, exists in zip(boards, replies[len(boards) :], strict=True) if not exists]
    if errors := (yield from find_lost(keys, manifest, absent)):
        raise next(iter(errors.values()))
    if item in memory.hidden:
        return boards, []
    found: Iterable[tuple[Address, list[str]]] = zip(boards, replies, strict=False)
    return boards, [Rank(b.chart, b.window, b.dimensions, int(r[0]), Decimal(r[1])) for b, r in found if r]


def listed(ids: Iterable[str]) -> list[str]:
    if isinstance(ids, str):
        raise InputError(f"expected a list of ids, not the text '{ids}'")
    return list(ids)


def _texts(given: Mapping[str, object]) -> dict[str, str]:
    return {name: str(value) for name, value in given.items() if value is not None}
