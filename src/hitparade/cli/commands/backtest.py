"""`hitparade backtest` shows how the boards would differ under another definition. It stores nothing."""

import sys
from argparse import Namespace
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from decimal import Decimal
from itertools import groupby, islice

from hitparade.analysis.backtest import Definitions, RankChange, WindowSummary, compare
from hitparade.cli.options.words import read_time
from hitparade.cli.output import TABLE_ROWS
from hitparade.cli.sessions import spark_over
from hitparade.config.loader import load_deployment
from hitparade.config.model import Deployment
from hitparade.core.clock import Instant, format_instant, this_second
from hitparade.core.console import counted, note, progress, warn
from hitparade.core.formatting import aligned, csv_line, digits, exact_json, seconds, title, write_json_array
from hitparade.core.home import Home
from hitparade.lake.read_only import ReadOnlyLake
from hitparade.lake.runs import latest_full_run, read_runs
from hitparade.lake.seals import Seal, read_seal, require_countable

_TABLE_BOARDS = 12


def main(options: Namespace, deployment: Deployment, home: Home) -> None:
    other = load_deployment(options.other)
    as_of = read_time("--as-of", options.as_of, deployment)
    lake = ReadOnlyLake(home.tables(deployment.name), deployment)
    plan = Definitions.of(deployment, other)
    if as_of is None:
        as_of = run.mark.as_of if (run := latest_full_run(read_runs(lake))) else this_second()
    for side in (plan.current, plan.other):
        lake.require_types(side)
    if seal := read_seal(lake):
        _check_seal(seal, plan, as_of)
    _warn_of_fields(lake, other)
    if not plan.pairs:
        note(f"{options.other} defines the same boards.")
        _write(options, plan, as_of, [], [])
        return
    with spark_over(lake) as spark, ExitStack() as cleanup:
        with progress("Recounting under both definitions"):
            found = cleanup.enter_context(compare(spark, lake, plan, as_of, options.k))
            summaries = found.summaries()
        for chart, reason, count in found.failed:
            warn(f"under {options.other}, {chart} leaves out {counted(count, 'event')}: {reason}")
        _write(options, plan, as_of, summaries, found.changes())
        sys.stdout.flush()


def _check_seal(seal: Seal, plan: Definitions, as_of: Instant) -> None:
    windows = [*plan.current.windows.values(), *plan.other.windows.values()]
    if plan.starts_from(seal):
        for side in (plan.current, plan.other):
            require_countable(seal, side, as_of)
    elif cut := {window.name for window in windows if (window.earliest_start(as_of) or 0) < seal.mark.as_of}:
        warn(
            f"retention has removed the events before {format_instant(seal.mark.as_of)}, "
            f"so in {', '.join(sorted(cut))} both sides count only those that remain"
        )


def _warn_of_fields(lake: ReadOnlyLake, other: Deployment) -> None:
    """The log holds events as they were read then, and nothing of the columns that no field took."""
    logged = lake.logged_fields()
    current = lake.deployment.fields
    reviews = {side.review and side.review.sql for side in (lake.deployment, other)}
    for key, differs in (("review", len(reviews) > 1), ("unique", other.unique != lake.deployment.unique)):
        if differs:
            warn(f"`{key}` applies to events as they arrive, so both sides follow the log's")
    for name, field in other.fields.items():
        if name.lower() not in logged:
            warn(f"the event log has no field '{name}', so it is null in every event")
        elif name in current and field.keys != current[name].keys:
            warn(
                f"'{name}' stays as it was read from {current[name].source}: `columns` applies to new events"
            )


def _write(
    options: Namespace,
    plan: Definitions,
    as_of: Instant,
    summaries: list[WindowSummary],
    changes: Iterable[RankChange],
) -> None:
    if options.format == "csv":
        names = plan.dimensions()
        sys.stdout.write(csv_line(["chart", "window", *names, *RankChange._fields[3:]]))
        for change in changes:
            cells = [*change[:2], *map(change.dimensions.get, names), *change[3:]]
            sys.stdout.write(csv_line(cells, verbatim=options.verbatim))
    elif options.format == "json":
        head = exact_json({"as_of": seconds(as_of), "summary": [each._asdict() for each in summaries]})
        sys.stdout.write(f'{head[:-1]}, "changes": ')
        write_json_array((exact_json(change._asdict()) for change in changes), sys.stdout)
        print("}")
    else:
        _write_tables(as_of, summaries, changes)


def _write_tables(as_of: Instant, summaries: Sequence[WindowSummary], changes: Iterable[RankChange]) -> None:
    changed = sum(summary.changed_boards for summary in summaries)
    print(f"As of {format_instant(as_of)}, {counted(changed, 'board')} would differ.")
    if summaries:
        rows = [(*summary[:2], *(f"{count:,}" for count in summary[2:])) for summary in summaries]
        print("", *aligned([WindowSummary._fields, *rows], "<<>>>>>>"), sep="\n")
    for board, own in islice(groupby(changes, lambda change: change[:3]), _TABLE_BOARDS):
        rows = [
            (_change(each.rank, each.other_rank), each.item_id, _change(each.score, each.other_score))
            for each in islice(own, TABLE_ROWS)
        ]
        print("", title(*board), *aligned([("rank", "item_id", "score"), *rows], "<<<"), sep="\n")
        if more := sum(1 for _ in own):
            print(f"  and {more:,} more")
    if changed > _TABLE_BOARDS:
        print(f"\n{counted(changed - _TABLE_BOARDS, 'more board')}: --format csv has every change.")


def _change(old: Decimal | int | None, new: Decimal | int | None) -> str:
    texts = ["none" if number is None else digits(Decimal(number), ",") for number in (old, new)]
    return texts[0] if old == new else " -> ".join(texts)
