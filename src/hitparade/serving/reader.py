"""Reads published boards for the commands. It remembers none, so a board that Redis lacks is an error."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from redis import Redis, ResponseError

from hitparade.core.console import counted
from hitparade.core.errors import HitparadeError
from hitparade.serving.absence import lost, require_defined
from hitparade.serving.addresses import Address, address_of
from hitparade.serving.board import Board
from hitparade.serving.fetching import BoardFetcher
from hitparade.serving.heat import report_reads
from hitparade.serving.index import BoardIndex
from hitparade.serving.keys import Keys
from hitparade.serving.plans import in_batches, run_on


class BoardReader:
    """With `in_full`, boards also have what the catalog and the finals say of their items."""

    def __init__(self, client: Redis, deployment_name: str, *, in_full: bool = False) -> None:
        self._in_full = in_full
        self._client = client
        self._keys = Keys(deployment_name)
        self._index = BoardIndex(client, self._keys)
        self._fetcher = BoardFetcher(self._keys, entries_only=not in_full)
        self.manifest = run_on(client, self._fetcher.read_manifest())
        run_on(client, self._fetcher.read_hidden())

    def board(self, chart: str, window: str, dimensions: Mapping[str, str]) -> Board:
        """Reads a board and reports the read. `dimensions` has all of the chart's, in their order."""
        address = address_of(self._keys, chart, window, dimensions)
        require_defined(self.manifest, address)
        with suppress(ResponseError):  # A replica refuses the report, as does a user who may only read.
            run_on(self._client, report_reads(self._keys, self.manifest, [address]))
        return next(self._read([address]))

    def final(self, address: Address, period: str) -> Board:
        """Reads a board's last final, and raises if that is not the `period`."""
        stored = run_on(self._client, self._fetcher.read_final(address, period))
        return stored.version.as_board(address, has_periods=True)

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
                has_periods = self._in_full and address.window in (self.manifest.periods or ())
                yield stored.version.as_board(address, has_periods=has_periods)
