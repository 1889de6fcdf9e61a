"""Reads the watched boards from Redis, and leaves out any that cannot be trusted."""

from collections.abc import Iterable, Iterator
from itertools import product
from typing import Any

from hitparade.config.news import Watch
from hitparade.core.errors import HitparadeError
from hitparade.lake.reading import ReadableLake
from hitparade.serving.addresses import Address
from hitparade.serving.board import Board, Stamp, is_same_generation, parse_entries
from hitparade.serving.fetching import BoardFetcher
from hitparade.serving.index import BoardIndex
from hitparade.serving.keys import Keys
from hitparade.serving.owner import read_owner
from hitparade.serving.plans import in_batches, run_on

_SCAN = 10_000


def manifest_stamp(client: Any, lake: ReadableLake) -> Stamp | None:
    """Returns None unless Redis has a whole publication of this lake, under this definition."""
    keys = Keys(lake.deployment.name)
    fields = client.hgetall(keys.manifest)
    owner = read_owner(client, keys)
    is_ours = fields.get("definition") == lake.deployment.definition and (not owner or owner.id == lake.id)
    return Stamp.from_fields(fields) if is_ours and not BoardIndex(client, keys).is_lost() else None


def watched_addresses(client: Any, lake: ReadableLake, watch: Watch, told: Iterable[str]) -> list[Address]:
    """`told` has the keys of boards that were seen before, since an empty one may leave the index."""
    keys = Keys(lake.deployment.name)
    by = lake.deployment.charts[watch.chart].by
    if watch.each:
        pattern = f"{keys.board(watch.chart, watch.window, ())[:-1]}:*"
        boards = {*client.sscan_iter(keys.index, match=pattern, count=_SCAN), *told}
    else:
        boards = {keys.board(watch.chart, watch.window, x) for x in product(*(watch.where[n] for n in by))}
    found = []
    for key in sorted(boards):
        chart, window, values = keys.parse_board(key)
        address = Address(key, chart, window, by, tuple(values))
        if len(values) == len(by) and watch.covers(chart, window, address.dimensions):
            found.append(address)
    return found


def trusted_boards(
    client: Any, keys: Keys, addresses: Iterable[Address], manifest: Stamp
) -> Iterator[tuple[Address, Board]]:
    """Skips a board that is lost, stale or of another generation, since its gaps are no news."""
    fetcher = BoardFetcher(keys, entries_only=True)
    for batch in in_batches(addresses):
        found = run_on(client, fetcher.read_boards(batch, held={}))
        for address in batch:
            if isinstance(stored := found[address], HitparadeError):
                continue
            stamp = stored.version.stamp
            if not stamp.is_stale and is_same_generation(stamp.version, manifest.version):
                entries = parse_entries(stored.version.top)
                yield address, Board(address.chart, address.window, address.dimensions, entries, stamp)
