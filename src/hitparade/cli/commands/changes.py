"""`hitparade changes` prints scores for a search index. It reads the lake, with no Spark and no Redis."""

import sys
from argparse import Namespace

from hitparade.analysis.changes import changed_scores
from hitparade.cli.options.words import read_chart, read_window
from hitparade.config.model import Deployment
from hitparade.core.clock import format_instant, to_datetime
from hitparade.core.console import note
from hitparade.core.errors import HitparadeError, InputError
from hitparade.core.formatting import csv_line, exact_json, write_json_array
from hitparade.core.home import Home
from hitparade.lake.read_only import ReadOnlyLake
from hitparade.lake.runs import latest_full_run, read_runs


def main(options: Namespace, deployment: Deployment, home: Home) -> None:
    chart = read_chart(options.chart, deployment)
    window = read_window(options.window, chart)
    lake = ReadOnlyLake(home.tables(deployment.name), deployment)
    if (latest := latest_full_run(runs := read_runs(lake))) is None:
        raise HitparadeError("There is no snapshot yet: `hitparade batch hourly` stores them.")
    since = next((run for run in runs if run.number == options.since and run.has_boards_of(window)), None)
    if options.since and since is None:
        raise InputError(
            f"--since: run {options.since} has no snapshot of {window.name}, or retention has removed it. "
            f"The last run is {latest.number}. Leave --since out to export every score."
        )
    header = [*chart.by, "item_id", "score", "run", "as_of"]
    run = [latest.number, to_datetime(latest.mark.as_of).isoformat()]
    found = changed_scores(lake, chart, window, since, latest, ignores_decay=options.ignore_decay)
    rows = ([*values, item, score, *run] for values, item, score in found)
    if options.format == "json":
        write_json_array((exact_json(dict(zip(header, row, strict=True))) for row in rows), sys.stdout)
    else:
        sys.stdout.write(csv_line(header))
        sys.stdout.writelines(csv_line(row, verbatim=options.verbatim) for row in rows)
    note(f"These scores are as of {format_instant(latest.mark.as_of)}. Next, give --since {latest.number}.")
