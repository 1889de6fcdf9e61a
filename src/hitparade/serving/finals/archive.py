"""Reads any final board, and the track record of a board's items, from the lake. It needs no Spark."""

from collections.abc import Sequence
from dataclasses import replace

from hitparade.config.windows import Window
from hitparade.core.clock import Instant
from hitparade.core.formatting import digits
from hitparade.lake.catalog import item_attributes, item_names
from hitparade.lake.closing_runs import closing_runs
from hitparade.lake.moderation import read_moderation
from hitparade.lake.reading import ReadableLake
from hitparade.lake.runs import latest_full_run, read_runs
from hitparade.lake.selections import Selection, holds, stored_dimensions
from hitparade.lake.sql import sql_among, sql_instant, sql_time
from hitparade.serving.addresses import Address
from hitparade.serving.board import Entry
from hitparade.serving.board_version import BoardVersion
from hitparade.serving.finals.periods import NamedPeriod, find_final, period_at
from hitparade.serving.finals.tenure import TrackRecord, rank_order
from hitparade.serving.finals.versions import closed_up, final_version
from hitparade.serving.listed_items import catalog_texts


def own_window(lake: ReadableLake, address: Address) -> Window:
    return lake.deployment.windows[address.window].local_to(address.dimensions)


def stored_final(lake: ReadableLake, address: Address, asked: str) -> BoardVersion:
    """`asked` is `previous`, or a period's name or first day."""
    window = own_window(lake, address)
    runs = read_runs(lake)
    closed = closing_runs(lake, runs, address.window, address.dimensions)
    last_run = run.mark.as_of if (run := latest_full_run(runs)) else None
    period = find_final(window, asked, list(closed), last_run, lake.deployment.timezone)
    assert period.end is not None
    entries = _entries(lake, address, period.end)
    record = _track_record(lake, address, period, list(closed), [entry.item_id for entry in entries])
    run = closed[period.end]
    return with_catalog(lake, address, final_version(period, entries, record, run.number, run.finished_at))


def with_track_record(lake: ReadableLake, address: Address, version: BoardVersion) -> BoardVersion:
    """Returns a snapshot of a window without periods as it is."""
    window = own_window(lake, address)
    as_of = version.stamp.as_of
    if not window.has_finals or not (period := period_at(window, as_of, lake.deployment.timezone)).holds(
        as_of
    ):
        return version
    ends = list(closing_runs(lake, read_runs(lake), address.window, address.dimensions))
    record = _track_record(lake, address, period, ends, version.items())
    return replace(version, period=period.name, track_record=record.to_json() if record else "")


def with_catalog(lake: ReadableLake, address: Address, version: BoardVersion) -> BoardVersion:
    items = version.items()
    show = lake.deployment.charts[address.chart].show
    names = {item: name for batch in item_names(lake, items) for item, name in batch.items()}
    attributes = {item: own for batch in item_attributes(lake, show, items) for item, own in batch.items()}
    return replace(version, **catalog_texts(items, names, attributes))


def _track_record(
    lake: ReadableLake, address: Address, period: NamedPeriod, ends: Sequence[Instant], items: Sequence[str]
) -> TrackRecord | None:
    """Returns None if there are earlier finals, but none of the period just before."""
    depth = lake.deployment.batch.snapshot_top
    if not (earlier := [end for end in ends if end <= period.start]):
        return TrackRecord([], {}, depth)
    if earlier[-1] != period.start:
        return None
    hidden = read_moderation(lake).hidden
    above = f"sum(CASE WHEN {sql_among('item_id', hidden)} THEN 1 ELSE 0 END)"
    rows = lake.scan(
        "snapshots",
        "SELECT item_id, min(shown) AS peak, count(*) AS periods FROM ("
        f'SELECT item_id, "rank" - {above} OVER (PARTITION BY as_of ORDER BY "rank") AS shown FROM snapshots '
        f"WHERE {_finals_of(lake, address, earlier)} AND {sql_among('item_id', {*items, *hidden})}"
        ") GROUP BY item_id",
    )
    careers = {row["item_id"]: (row["peak"], row["periods"]) for row in rows if row["item_id"] not in hidden}
    return TrackRecord(rank_order(_entries(lake, address, period.start)), careers, depth)


def _entries(lake: ReadableLake, address: Address, end: Instant) -> list[Entry]:
    where = _finals_of(lake, address, [end])
    rows = lake.scan("snapshots", f'SELECT "rank", item_id, score FROM snapshots WHERE {where} ORDER BY 1')
    entries = ((row["rank"], row["item_id"], digits(row["score"])) for row in rows)
    return closed_up(entries, read_moderation(lake).hidden)


def _finals_of(lake: ReadableLake, address: Address, ends: Sequence[Instant]) -> str:
    """Returns an SQL condition. The range lets the scan skip files, and the list leaves out killed runs."""
    board = holds(Selection(address.chart, [address.window], address.dimensions), stored_dimensions(lake))
    return (
        f"as_of >= {sql_time(ends[0])} AND as_of <= {sql_time(ends[-1])} AND is_final AND {board} "
        f"AND {sql_instant('as_of')} IN ({', '.join(map(str, ends))})"
    )
