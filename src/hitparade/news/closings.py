"""Finds the periods that have closed, and reads their final tops from `snapshots`.

For each chart, window and time zone, the state has an entry `closed`: the time up to which nothing more is
told. So a restatement, or a backfill of an older period, is no news.
"""

from collections import defaultdict
from collections.abc import Iterator, Set
from typing import Any

from hitparade.config.model import ALL
from hitparade.config.news import NewsSettings, Watch
from hitparade.config.windows import Calendar, Window
from hitparade.core.clock import Instant, now
from hitparade.core.formatting import digits
from hitparade.lake.closing_runs import closing_runs
from hitparade.lake.moderation import read_moderation
from hitparade.lake.reading import ReadableLake
from hitparade.lake.runs import latest_full_run, read_runs
from hitparade.lake.sql import sql_text, sql_time
from hitparade.news.message import TYPES, News, about_board
from hitparade.news.store import NewsState
from hitparade.schemas.tables import columns


def find_closings(
    lake: ReadableLake,
    settings: NewsSettings,
    state: NewsState,
    since: Instant | None,
    otherwise: Instant | None,
) -> tuple[NewsState, list[News]]:
    """Returns the changes to the state, and the news.

    A new watch tells what closes after `since`, or else after the last batch run, or else after `otherwise`.
    """
    changes: NewsState = {key: None for key in state if key[0] == "closed"}
    watches = [watch for watch in settings.watch if "closed" in watch.tell]
    runs = read_runs(lake) if watches else []
    last = latest_full_run(runs)
    start = since or (last.mark.as_of if last else otherwise)
    news: list[News] = []
    for watch in watches:
        for window, boards in lake.deployment.windows[watch.window].boards_by_zone().items():
            zone = window.kind.timezone if isinstance(window.kind, Calendar) else ""
            name = f"{watch.chart} {watch.window} {zone}"
            if (until := state.get(("closed", name), start)) is None:
                continue
            if last and until > max(now(), last.mark.as_of):  # `rewind` has taken back a fast clock's runs.
                until = last.mark.as_of
            ends = [end for end in closing_runs(lake, runs, watch.window, *boards) if end > until]
            news += (each for end in ends for each in _closed(lake, watch, window, end))
            changes["closed", name] = max(ends, default=until)
    return changes, sorted(news, key=lambda each: each.as_of)


def _closed(lake: ReadableLake, watch: Watch, window: Window, end: Instant) -> Iterator[News]:
    """The window is of one zone. Items that are hidden by now are left out, and the ranks close up."""
    deployment = lake.deployment
    by = deployment.charts[watch.chart].by
    for values, rows in sorted(_final_boards(lake, watch, end, read_moderation(lake).hidden).items()):
        dimensions = dict(zip(by, values, strict=True))
        is_of_zone = deployment.windows[watch.window].local_to(dimensions) == window
        if is_of_zone and watch.covers(watch.chart, watch.window, dimensions):
            entries = [row for row in rows if row["rank"] <= watch.top]
            about = about_board(deployment, watch.chart, watch.window, dimensions, end)
            yield News(TYPES["closed"], end, about | {"top": watch.top, "entries": entries})


def _final_boards(
    lake: ReadableLake, watch: Watch, end: Instant, hidden: Set[str]
) -> dict[tuple[str, ...], list[dict[str, Any]]]:
    deployment = lake.deployment
    by = [name.lower() for name in deployment.charts[watch.chart].by]
    fixed = {column.name for column in columns("snapshots", deployment)} - {*deployment.dimensions}
    rows = lake.scan(
        "snapshots",
        f"SELECT * FROM snapshots WHERE as_of = {sql_time(end)} AND is_final "
        f'AND chart = {sql_text(watch.chart)} AND "window" = {sql_text(watch.window)} '
        f'AND "rank" <= {watch.top + len(hidden)} ORDER BY "rank"',
    )
    boards = defaultdict[tuple[str, ...], list[dict[str, Any]]](list)
    above = defaultdict[tuple[str, ...], int](int)
    for row in rows:
        named = {name.lower(): x for name, x in row.items() if name not in fixed and x not in (None, ALL)}
        if named.keys() - by:  # The period closed under a definition that had more dimensions.
            continue
        values = tuple(named.get(name, ALL) for name in by)
        if row["item_id"] in hidden:
            above[values] += 1
        else:
            rank = row["rank"] - above[values]
            boards[values].append({"rank": rank, "item_id": row["item_id"], "score": digits(row["score"])})
    return boards
