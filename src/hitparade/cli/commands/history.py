"""`hitparade history` and `hitparade top --at` read past boards from the lake, with no Spark and no Redis."""

import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import TypeAlias

from hitparade.analysis.history import Career, careers
from hitparade.analysis.past_boards import snapshot_version
from hitparade.analysis.snapshots import NO_SNAPSHOT, board_at, is_restated, last_run
from hitparade.cli.options.histories import read_selections
from hitparade.cli.options.words import (
    read_address,
    read_instant,
    read_item,
    read_period,
    read_time,
)
from hitparade.cli.output import TABLE_BOARDS, TABLE_ROWS, board_json, table, write_boards
from hitparade.config.model import Deployment
from hitparade.core.clock import Instant, format_duration, format_instant, to_datetime
from hitparade.core.console import counted, printable, warn
from hitparade.core.errors import HitparadeError, InputError
from hitparade.core.formatting import aligned, csv_line, digits, exact_json, seconds, title, write_json_array
from hitparade.core.home import Home
from hitparade.lake.read_only import ReadOnlyLake
from hitparade.lake.runs import read_runs, snapshot_times
from hitparade.serving.finals.periods import period_at

_PeriodOf: TypeAlias = Callable[[Career, Instant], str] | None
"""Names the period that ends at a time. It is None unless only finals are shown."""


def top_at(options: Namespace, deployment: Deployment, home: Home) -> None:
    if read_period(options, deployment) is not None:
        raise InputError("give --at or a period, and not both")
    address, window = read_address(options, deployment)
    at = read_instant("--at", options.at, deployment)
    lake = ReadOnlyLake(home.tables(deployment.name), deployment)
    if (run := last_run(lake, window.name, at, address.dimensions)) is None:
        if not (times := snapshot_times(read_runs(lake), window)):
            raise HitparadeError(NO_SNAPSHOT)
        raise InputError(f"--at: the first snapshot is later, as of {format_instant(times[0])}")
    if run.definition != deployment.definition:
        warn("this snapshot was made under another definition of the charts")
    as_of = run.mark.as_of
    is_final = window.closes_at(run.mark.as_of)
    if window.has_finals:
        board = replace(snapshot_version(lake, address, run).as_board(address, has_periods=True), stamp=None)
    else:
        board = board_at(lake, address.chart, window.name, address.dimensions, as_of)
    restated = is_restated(lake, board, as_of)
    if options.format == "json":
        facts = {"as_of": seconds(as_of), "layer": "exact", "is_final": is_final, "is_restated": restated}
        print(board_json(board.cut(options.k), facts))
    elif options.format == "csv":
        write_boards([board], deployment.dimensions, "csv", options.k, sys.stdout, verbatim=options.verbatim)
    else:
        caption = f"{'final board' if is_final else 'snapshot'}, as of {format_instant(as_of)}"
        sys.stdout.write(table(board, options.k or TABLE_ROWS, caption + ", restated" * restated))


def history(options: Namespace, deployment: Deployment, home: Home) -> None:
    item = read_item(options.item)
    boards = read_selections(
        deployment,
        options.chart,
        options.window,
        options.dimensions,
        finals=options.finals,
        narrower=options.all,
    )
    first = read_time("--from", options.first, deployment)
    last = read_time("--to", options.last, deployment)
    if first is not None and last is not None and first > last:
        raise InputError("--from is after --to")
    lake = ReadOnlyLake(home.tables(deployment.name), deployment)
    if not read_runs(lake):
        raise HitparadeError(NO_SNAPSHOT)
    found = _checked(careers(lake, item, boards, first, last, finals=options.finals), deployment)
    period_of = partial(_period_of, deployment) if options.finals else None
    if options.format == "json":
        write_json_array((_as_json(career, options.k, period_of) for career in found), sys.stdout)
    elif options.format == "csv":
        _write_csv(found, deployment, options.k, options.verbatim, period_of)
    else:
        shown = [
            _as_table(career, options.k or TABLE_ROWS, period_of) for career in islice(found, TABLE_BOARDS)
        ]
        hint = "" if options.all or not deployment.dimensions else " Add --all to search the narrower ones."
        kind = "final" if options.finals else "snapshot"
        print("\n\n".join(shown) or f"{printable(item)} is in no {kind} of these boards.{hint}")
        if hidden := sum(1 for _ in found):
            print(f"\n{counted(hidden, 'more board')}: name a chart or a dimension, or use --format csv.")


def _checked(found: Iterable[Career], deployment: Deployment) -> Iterator[Career]:
    definitions = {deployment.definition}
    for career in found:
        definitions.update(listing.definition for listing in career.listings)
        yield career
    if len(definitions) > 1:
        warn("some of these snapshots were made under another definition of the charts")


def _period_of(deployment: Deployment, career: Career, end: Instant) -> str:
    board = career.listings[0]
    return period_at(
        deployment.windows[board.window].local_to(board.dimensions), end, deployment.timezone
    ).name


def _as_json(career: Career, k: int | None, period_of: _PeriodOf) -> str:
    peak = career.peak
    listings = career.listings
    ranks = [
        {"as_of": seconds(x.as_of), "rank": x.rank, "score": x.score, "is_final": x.is_final}
        | ({"period": period_of(career, x.as_of)} if period_of else {})
        for x in listings[-(k or 0) :]
    ]
    length: dict[str, object] = {
        "snapshots": len(listings),
        "seconds_on_chart": seconds(career.time_on_chart),
    }
    return exact_json(
        {"chart": peak.chart, "window": peak.window, "dimensions": peak.dimensions, "item_id": peak.item_id}
        | {"peak_rank": peak.rank, "peak_at": seconds(peak.as_of), "first_at": seconds(listings[0].as_of)}
        | ({"periods_on_chart": len(listings)} if period_of else length)
        | {"ranks": ranks}
    )


def _write_csv(
    found: Iterable[Career], deployment: Deployment, k: int | None, verbatim: bool, period_of: _PeriodOf
) -> None:
    names = deployment.dimensions
    header = ["as_of", "chart", "window", *names, "rank", "item_id", "score", "is_final"]
    sys.stdout.write(csv_line([*header, "period"] if period_of else header))
    for career in found:
        for x in career.listings[-(k or 0) :]:
            board = [to_datetime(x.as_of).isoformat(), x.chart, x.window, *map(x.dimensions.get, names)]
            row = [*board, x.rank, x.item_id, x.score, x.is_final]
            sys.stdout.write(
                csv_line([*row, period_of(career, x.as_of)] if period_of else row, verbatim=verbatim)
            )


def _as_table(career: Career, k: int, period_of: _PeriodOf) -> str:
    peak = career.peak
    when = partial(period_of, career) if period_of else format_instant
    rows = []
    before = None
    for as_of, listing in career.steps():
        if listing is None:
            rows.append((when(as_of), "-", "out", "", ""))
        else:
            move = "in" if before is None else f"{before.rank - listing.rank:+}".replace("+0", "=")
            final = "final" if listing.is_final and not period_of else ""
            rows.append((when(as_of), str(listing.rank), move, digits(listing.score, ","), final))
        before = listing
    share = (
        f"{len(career.listings):,} of {counted(len(career.following), 'period' if period_of else 'snapshot')}"
    )
    if period_of:
        summary = f"first in {printable(when(peak.as_of))}; on the chart in {share}"
    else:
        length = format_duration(career.time_on_chart)
        summary = f"first at {when(peak.as_of)}; on the chart for {length}, in {share}"
    lines = [
        title(peak.chart, peak.window, peak.dimensions),
        f"peak {peak.rank}, {summary}",
        *aligned([("period" if period_of else "as_of", "rank", "move", "score", ""), *rows[-k:]], "<>>><"),
    ]
    return "\n".join([*lines, *([f"  and {len(rows) - k:,} earlier (-k shows them)"] * (len(rows) > k))])
