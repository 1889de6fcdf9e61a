"""`hitparade loads` lists the loaded files. It reads the lake, with no Spark and no Redis."""

import sys
from argparse import Namespace

from hitparade.config.model import Deployment
from hitparade.core.clock import format_instant
from hitparade.core.formatting import aligned, exact_json, seconds, write_json_array
from hitparade.core.home import Home
from hitparade.lake.loads import Load, read_loads
from hitparade.lake.read_only import ReadOnlyLake


def main(options: Namespace, deployment: Deployment, home: Home) -> None:
    loads = read_loads(ReadOnlyLake(home.tables(deployment.name), deployment))
    if options.format == "json":
        write_json_array(map(_json, loads), sys.stdout)
    else:
        print(_table(loads) if loads else "No file has been loaded.")


def _json(load: Load) -> str:
    times = {"first_ts": load.first_ts, "last_ts": load.last_ts}
    spelled = {name: None if time is None else seconds(time) for name, time in times.items()}
    return exact_json({"number": load.log_position, "file": load.path, **spelled})


def _table(loads: list[Load]) -> str:
    rows = [("number", "first event", "last event", "file")]
    for load in loads:
        first, last = ("" if time is None else format_instant(time) for time in (load.first_ts, load.last_ts))
        rows.append((str(load.log_position), first, last, load.path))
    return "\n".join(aligned(rows, "><<<"))
