"""`hitparade history` and `hitparade top --at` read past boards from the lake, with no Spark and no Redis."""

import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice

from hitparade.analysis.history import Career, careers
from hitparade.analysis.snapshots import Selection, board_at, is_restated, last_run
from hitparade.cli.options.words import (
    as_published,
    read_board,
    read_chart,
    read_dimensions,
    read_instant,
    read_item,
    read_time,
)
from hitparade.cli.output import TABLE_BOARDS, TABLE_ROWS, board_json, table, write_boards
from hitparade.config.model import Deployment
from hitparade.core.clock import format_duration, format_instant, to_datetime
from hitparade.core.console import counted, printable, warn
from hitparade.core.errors import HitparadeError, InputError, unknown
from hitparade.core.formatting import aligned, csv_line, digits, exact_json, seconds, title, write_json_array
from hitparade.core.home import Home
from hitparade.lake.read_only import ReadOnlyLake
from hitparade.lake.runs import read_runs, snapshot_times

_NO_SNAPSHOT = "There is no snapshot yet: `hitparade batch hourly` stores them."


def top_at(options: Namespace, deployment: Deployment, home: Home) -> None:
    chart, window, dimensions = read_board(options, deployment)
    at = read_instant("--at", options.at, deployment)
    lake = ReadOnlyLake(home.tables(deployment.name), deployment)
    if (run := last_run(lake, window.name, at)) is None:
        if not (times := snapshot_times(read_runs(lake), window)):
            raise HitparadeError(_NO_SNAPSHOT)
        raise InputError(f"--at: the first snapshot is later, as of {format_instant(times[0])}")
    if run.definition != deployment.definition:
        warn("this snapshot was made under another definition of the charts")
    as_of = run.mark.as_of
    is_final = window.closes_at(run.mark.as_of)
    board = board_at(lake, chart.name, window.name, dimensions, as_of)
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
    boards = _read_selections(options, deployment)
    first = read_time("--from", options.first, deployment)
    last = read_time("--to", options.last, deployment)
    if first is not None and last is not None and first > last:
        raise InputError("--from is after --to")
    lake = ReadOnlyLake(home.tables(deployment.name), deployment)
    if not read_runs(lake):
        raise HitparadeError(_NO_SNAPSHOT)
    found = _checked(careers(lake, item, boards, first, last), deployment)
    if options.format == "json":
        write_json_array((_as_json(career, options.k) for career in found), sys.stdout)
    elif options.format == "csv":
        _write_csv(found, deployment, options.k, options.verbatim)
    else:
        shown = [_as_table(career, options.k or TABLE_ROWS) for career in islice(found, TABLE_BOARDS)]
        hint = "" if options.all or not deployment.dimensions else " Add --all to search the narrower ones."
        print("\n\n".join(shown) or f"{printable(item)} is in no snapshot of these boards.{hint}")
        if hidden := sum(1 for _ in found):
            print(f"\n{counted(hidden, 'more board')}: name a chart or a dimension, or use --format csv.")


def _read_selections(options: Namespace, deployment: Deployment) -> list[Selection]:
    if options.chart is None:
        charts = list(deployment.charts.values())
        owner = deployment.name
    else:
        charts = [read_chart(options.chart, deployment)]
        owner = options.chart
    windows = dict.fromkeys(window.name for chart in charts for window in chart.windows)
    if options.window is not None and options.window not in windows:
        raise InputError(unknown("window", options.window, windows))
    given = read_dimensions(options.dimensions, dict.fromkeys(d for c in charts for d in c.by), owner)
    selections = []
    for chart in charts:
        names = [window.name for window in chart.windows if options.window in (None, window.name)]
        if names and given.keys() <= set(chart.by):
            # Where there is no `all`, a dimension that is left out can only mean any value.
            fixed = tuple(d for d in chart.by if d in given or (d in chart.rollup and not options.all))
            values = as_published(given, replace(chart, by=fixed), deployment)
            selections.append(Selection(chart.name, names, {d: values.get(d) for d in chart.by}))
    if not selections:
        raise InputError("No chart has all of these: " + ", ".join(filter(None, [options.window, *given])))
    return selections


def _checked(found: Iterable[Career], deployment: Deployment) -> Iterator[Career]:
    definitions = {deployment.definition}
    for career in found:
        definitions.update(listing.definition for listing in career.listings)
        yield career
    if len(definitions) > 1:
        warn("some of these snapshots were made under another definition of the charts")


def _as_json(career: Career, k: int | None) -> str:
    peak = career.peak
    listings = career.listings
    ranks = [
        {"as_of": seconds(x.as_of), "rank": x.rank, "score": x.score, "is_final": x.is_final}
        for x in listings[-(k or 0) :]
    ]
    return exact_json(
        {"chart": peak.chart, "window": peak.window, "dimensions": peak.dimensions, "item_id": peak.item_id}
        | {"peak_rank": peak.rank, "peak_at": seconds(peak.as_of), "first_at": seconds(listings[0].as_of)}
        | {"snapshots": len(listings), "seconds_on_chart": seconds(career.time_on_chart), "ranks": ranks}
    )


def _write_csv(found: Iterable[Career], deployment: Deployment, k: int | None, verbatim: bool) -> None:
    names = deployment.dimensions
    sys.stdout.write(csv_line(["as_of", "chart", "window", *names, "rank", "item_id", "score", "is_final"]))
    for career in found:
        for x in career.listings[-(k or 0) :]:
            board = [to_datetime(x.as_of).isoformat(), x.chart, x.window, *map(x.dimensions.get, names)]
            sys.stdout.write(csv_line([*board, x.rank, x.item_id, x.score, x.is_final], verbatim=verbatim))


def _as_table(career: Career, k: int) -> str:
    peak = career.peak
    rows = []
    before = None
    for as_of, listing in career.steps():
        if listing is None:
            rows.append((format_instant(as_of), "-", "out", "", ""))
        else:
            move = "in" if before is None else f"{before.rank - listing.rank:+}".replace("+0", "=")
            final = "final" if listing.is_final else ""
            rows.append((format_instant(as_of), str(listing.rank), move, digits(listing.score, ","), final))
        before = listing
    lines = [
        title(peak.chart, peak.window, peak.dimensions),
        f"peak {peak.rank}, first at {format_instant(peak.as_of)}; on the chart for "
        f"{format_duration(career.time_on_chart)}, in {len(career.listings):,} of "
        f"{counted(len(career.following), 'snapshot')}",
        *aligned([("as_of", "rank", "move", "score", ""), *rows[-k:]], "<>>><"),
    ]
    return "\n".join([*lines, *([f"  and {len(rows) - k:,} earlier (-k shows them)"] * (len(rows) > k))])
