"""Defines the one object that a notebook needs."""

from collections.abc import Callable, Mapping
from datetime import date
from os import PathLike, fspath
from typing import TYPE_CHECKING, Any, Generic, TypeAlias, TypeVar, overload

import pyarrow as pa
from deltalake import DeltaTable

from hitparade.analysis.history import careers
from hitparade.analysis.movers import stored_movers
from hitparade.analysis.snapshots import NO_SNAPSHOT, last_run, listings
from hitparade.cli.options.histories import read_selections
from hitparade.cli.options.words import (
    as_published,
    read_chart,
    read_dimensions,
    read_item,
    read_time,
    read_window,
)
from hitparade.config.loader import load_deployment
from hitparade.config.windows import Window
from hitparade.core.clock import Instant, now
from hitparade.core.errors import HitparadeError, InputError, UnknownNameError
from hitparade.core.folders import parse_folder
from hitparade.core.home import Home
from hitparade.lake.read_only import ReadOnlyLake
from hitparade.lake.runs import read_runs, snapshot_times
from hitparade.lake.selections import Selection
from hitparade.notebook.rows import listing_rows, mover_rows
from hitparade.schemas.tables import PUBLIC_TABLES
from hitparade.serving.addresses import Address, address_of
from hitparade.serving.finals.archive import stored_final
from hitparade.serving.keys import Keys

if TYPE_CHECKING:
    import pandas as pd

Frame = TypeVar("Frame")
Events = TypeVar("Events")
When: TypeAlias = date | str | None
"""A time with no offset is in the deployment's time zone."""


class Charts(Generic[Frame]):
    """Stands for a deployment file or a preset.

    Reads give pandas frames, or whatever `frames` makes of an Arrow table, such as `polars.DataFrame`. Each
    sees the lake as it is at that moment. `lake` defaults to the one that the commands use. Dimensions are
    keywords, and one that is left out is `all`.
    """

    @overload
    def __init__(
        self: "Charts[pd.DataFrame]",
        deployment: str | PathLike[str],
        *,
        lake: str | PathLike[str] | None = None,
    ) -> None: ...

    @overload
    def __init__(
        self,
        deployment: str | PathLike[str],
        *,
        lake: str | PathLike[str] | None = None,
        frames: Callable[[pa.Table], Frame],
    ) -> None: ...

    def __init__(
        self,
        deployment: str | PathLike[str],
        *,
        lake: str | PathLike[str] | None = None,
        frames: Callable[[pa.Table], Any] = lambda table: table.to_pandas(),
    ) -> None:
        self._deployment = load_deployment(fspath(deployment))
        folder = Home.from_environment().lake if lake is None else parse_folder(fspath(lake), "lake")
        self._tables = folder / self._deployment.name
        self._as_frame: Callable[[pa.Table], Frame] = frames

    def rank(
        self, events: Events, *, as_of: When = None, k: int | None = None, catalog: object = None
    ) -> Events:
        """Returns every board of a Spark, pandas, Polars or Arrow frame, in a frame of the same kind.

        It counts as `hitparade rank` does, by default up to just after the newest event, and stores nothing.
        `catalog` is a frame of the items' attributes.
        """
        from hitparade.notebook.ranking import rank_frame  # Only this needs Spark.

        time = self._instant("as_of", as_of)
        return rank_frame(events, self._deployment, self._tables, time, _positive("k", k), catalog)

    def board(
        self, chart: str, window: str, /, *, at: When = None, period: str | None = None, **dimensions: object
    ) -> Frame:
        """Returns the last snapshot at or before a time, or the final of a period such as `previous`."""
        address, _, period = self._address(chart, window, period, dimensions)
        lake = self._lake()
        time = self._instant("at", at)
        if period is not None and time is not None:
            raise InputError("give `at` or `period`, and not both")
        if period is not None:
            as_of = stored_final(lake, address, period).stamp.as_of
        elif run := last_run(lake, window, now() if time is None else time, address.dimensions):
            as_of = run.mark.as_of
        else:
            raise HitparadeError(NO_SNAPSHOT if time is None else f"There is no snapshot at or before {at}.")
        return self._snapshots(lake, address, [as_of])

    def boards(
        self,
        chart: str,
        window: str,
        /,
        *,
        start: When = None,
        end: When = None,
        last: int | None = None,
        **dimensions: object,
    ) -> Frame:
        """Returns a board's snapshots from `start` to `end`, or only the `last` so many of those."""
        address, own, _ = self._address(chart, window, None, dimensions)
        lake = self._lake()
        first = self._instant("start", start)
        latest = self._instant("end", end)
        times = [
            time
            for time in snapshot_times(read_runs(lake), own)
            if (first is None or first <= time) and (latest is None or time <= latest)
        ]
        return self._snapshots(lake, address, times[-(_positive("last", last) or 0) :])

    def history(
        self,
        item: object,
        /,
        chart: str | None = None,
        window: str | None = None,
        *,
        start: When = None,
        end: When = None,
        finals: bool = False,
        **dimensions: object,
    ) -> Frame:
        """Returns a row for each board and snapshot that lists the item, or for each final that does."""
        deployment = self._deployment
        boards = read_selections(deployment, chart, window, _words(dimensions), finals=finals, narrower=False)
        span = self._instant("start", start), self._instant("end", end)
        found = careers(self._lake(), read_item(str(item), "item"), boards, *span, finals=finals)
        rows = (listing for career in found for listing in career.listings)
        return self._as_frame(listing_rows(rows, deployment.dimensions))

    def movers(
        self, chart: str, window: str, /, k: int = 10, *, period: str | None = None, **dimensions: object
    ) -> Frame:
        """Returns the `k` largest rises and falls and the highest new entries, as `hitparade movers` does."""
        address, own, period = self._address(chart, window, period, dimensions)
        _positive("k", k)
        return self._as_frame(mover_rows(stored_movers(self._lake(), address, own, period, k)[1]))

    def table(self, name: str) -> DeltaTable:
        """Opens a table of the data dictionary, for any other question."""
        if name not in PUBLIC_TABLES:
            raise UnknownNameError("table", name, PUBLIC_TABLES)
        return self._lake().open(name)

    def _lake(self) -> ReadOnlyLake:
        return ReadOnlyLake(self._tables, self._deployment)

    def _address(
        self, chart: str, window: str, period: str | None, dimensions: Mapping[str, object]
    ) -> tuple[Address, Window, str | None]:
        """On a chart with a dimension that is called `period`, the keyword is that dimension's."""
        found = read_chart(chart, self._deployment)
        own = read_window(window, found)
        if "period" in found.by:
            dimensions, period = {"period": period, **dimensions}, None
        values = as_published(read_dimensions(_words(dimensions), found.by, chart), found, self._deployment)
        return address_of(Keys(self._deployment.name), chart, window, values), own.local_to(values), period

    def _snapshots(self, lake: ReadOnlyLake, address: Address, times: list[Instant]) -> Frame:
        board = Selection(address.chart, [address.window], address.dimensions)
        found = listings(lake, [board], times[0], times[-1]) if times else ()
        recorded = set(times)  # Other rows are of a run that is under way, or was killed.
        return self._as_frame(listing_rows((x for x in found if x.as_of in recorded), address.by))

    def _instant(self, called: str, time: When) -> Instant | None:
        return read_time(called, time.isoformat() if isinstance(time, date) else time, self._deployment)


def _words(dimensions: Mapping[str, object]) -> list[str]:
    return [f"{name}={value}" for name, value in dimensions.items() if value is not None]


def _positive(called: str, number: int | None) -> int | None:
    if number is not None and number < 1:
        raise InputError(f"{called} must be 1 or more, not {number}")
    return number
