"""Reads published boards for the commands. It remembers none, so a board that Redis lacks is an error."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from redis import Redis, ResponseError

from hitparade.core.console import counted
from hitparade.core.errors import HitparadeError
from hitparade.serving.absence import lost, require_defined
from hitparade.serving.addresses import Address
from hitparade.serving.board import Board, parse_entries
from hitparade.serving.fetching import BoardFetcher, read_names
from hitparade.serving.heat import report_reads
from hitparade.serving.index import BoardIndex
from hitparade.serving.keys import Keys
from hitparade.serving.plans import in_batches, run_on


class BoardReader:
    def __init__(self, client: Redis, deployment_name: str) -> None:
        self._client = client
        self._keys = Keys(deployment_name)
        self._index = BoardIndex(client, self._keys)
        self._fetcher = BoardFetcher(self._keys, entries_only=True)
        self.manifest = run_on(client, self._fetcher.read_manifest())
        run_on(client, self._fetcher.read_hidden())

    def board(self, chart: str, window: str, dimensions: Mapping[str, str]) -> Board:
        """Reads a board and reports the read. `dimensions` has all of the chart's, in their order."""
        values = tuple(dimensions.values())
        address = Address(self._keys.board(chart, window, values), chart, window, tuple(dimensions), values)
        require_defined(self.manifest, address)
        with suppress(ResponseError):  # A replica refuses the report, as does a user who may only read.
            run_on(self._client, report_reads(self._keys, self.manifest, [address]))
        return next(self._read([address]))

    def with_names(self, board: Board) -> Board:
        items = [entry.item_id for entry in board.entries]
        (names,) = run_on(self._client, read_names(self._keys, [items]))
        return replace(board, names=names)

    def require_every_board(self) -> None:
        if self._index.is_lost():
            raise lost("the index of the boards")
        if missing := self._index.lost_boards(self.manifest):
            raise lost(f"{counted(len(missing), 'board')}, such as {missing[0]}")

    def all_boards(self) -> Iterator[Board]:
        """Returns the boards that have entries, in reading order. If one is lost, it raises at once."""
        members = self._index.members()
        self.require_every_board()
        addresses = []
        for key in members:
            chart, window, values = self._keys.parse_board(key)
            if self.manifest.describes(chart, window, values):
                by = self.manifest.charts[chart]["by"]
                addresses.append(Address(key, chart, window, tuple(by), tuple(values)))
        addresses.sort(key=lambda each: self.manifest.reading_order(each.chart, each.window, each.values))
        return (board for board in self._read(addresses) if board.entries)

    def _read(self, addresses: Sequence[Address]) -> Iterator[Board]:
        for batch in in_batches(addresses):
            found = run_on(self._client, self._fetcher.read_boards(batch, held={}))
            for address in batch:
                if isinstance(stored := found[address], HitparadeError):
                    raise stored
                version = stored.version
                entries = parse_entries(version.top)
                yield Board(
                    address.chart,
                    address.window,
                    address.dimensions,
                    entries,
                    version.stamp,
                    version.max_error,
                )
