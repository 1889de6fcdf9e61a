"""What both clients ask, and what they make of the answers."""

from collections.abc import Iterable, Mapping
from decimal import Decimal

from hitparade.boards.addresses import Address, addresses_with, find_address, read_id
from hitparade.boards.keys import Keys
from hitparade.boards.manifest import Manifest
from hitparade.client.links import Plan
from hitparade.client.memory import Memory, Reading
from hitparade.client.results import Board, Chart, Entry, Rank
from hitparade.clock import SECOND, to_datetime
from hitparade.errors import InputError
from hitparade.home import Home

MEMORY = 64_000_000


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


def board(where: Address, reading: Reading, k: int | None) -> Board:
    if k is not None and k < 1:
        raise InputError(f"k must be 1 or more, not {k}")
    edition, stamp = reading.edition, reading.edition.stamp
    top = [
        Entry(rank, item, Decimal(score), movement, previous, None if count is None else Decimal(count), name)
        for rank, item, score, movement, previous, count, name in edition.lines(0, k)
    ]
    baseline = to_datetime(int(Decimal(edition.compared_with) * SECOND)) if edition.compared_with else None
    return Board(
        chart=where.chart,
        window=where.window,
        dimensions=where.dimensions,
        top=top,
        total=edition.total,
        as_of=to_datetime(stamp.as_of),
        generated_at=to_datetime(stamp.generated_at),
        layer=stamp.layer,
        stale=reading.is_stale,
        version=stamp.version,
        compared_with=baseline,
        max_error=None if edition.max_error is None else Decimal(edition.max_error),
    )


def ranks(
    keys: Keys, memory: Memory, item_id: str, given: Mapping[str, object]
) -> Plan[tuple[list[Address], list[Rank]]]:
    """The boards that were searched, inside Redis, and the item's ranks on them."""
    manifest: Manifest = memory.manifest or (yield from memory.read_manifest())
    boards, item = addresses_with(keys, manifest, _texts(given)), read_id(item_id)
    lookups = (("FCALL_RO", "hitparade_rank", 1, each.key, item) for each in boards)
    definition, *replies = yield [("HGET", keys.manifest, "definition"), *lookups]
    if definition != manifest.definition:
        yield from memory.read_manifest()
        return (yield from ranks(keys, memory, item_id, given))
    found: Iterable[tuple[Address, list[str]]] = zip(boards, replies, strict=True)
    return boards, [Rank(b.chart, b.window, b.dimensions, int(r[0]), Decimal(r[1])) for b, r in found if r]


def listed(ids: Iterable[str]) -> list[str]:
    if isinstance(ids, str):
        raise InputError(f"expected a list of ids, not the text '{ids}'")
    return list(ids)


def _texts(given: Mapping[str, object]) -> dict[str, str]:
    return {name: str(value) for name, value in given.items() if value is not None}
