"""`hitparade quarantine` lists the rejects by reason. It reads the lake, with no Spark and no Redis."""

import sys
from argparse import Namespace

from hitparade.config.model import Deployment
from hitparade.core.clock import format_instant
from hitparade.core.console import counted, printable
from hitparade.core.formatting import exact_json, seconds, write_json_array
from hitparade.core.home import Home
from hitparade.lake.quarantine import Rejects, rejects_by_reason
from hitparade.lake.read_only import ReadOnlyLake

_SHOWN = 120


def main(options: Namespace, deployment: Deployment, home: Home) -> None:
    found = rejects_by_reason(ReadOnlyLake(home.tables(deployment.name), deployment))
    if options.format == "json":
        write_json_array(map(_json, found), sys.stdout)
    else:
        print(_table(found) if found else "The quarantine is empty.")


def _json(rejects: Rejects) -> str:
    times = {"first_arrival": seconds(rejects.first_arrival), "last_arrival": seconds(rejects.last_arrival)}
    return exact_json(vars(rejects) | times)


def _table(found: list[Rejects]) -> str:
    lines = [f"{'count':>11}  {'first arrival':20}  {'last arrival':20}  reason, and the latest example"]
    for each in found:
        first = format_instant(each.first_arrival)
        last = format_instant(each.last_arrival)
        location = f"{each.example_source.removeprefix('file:')}:{each.example_offset}"
        lines.append(f"{each.count:>11,}  {first}  {last}  {each.reason}")
        lines.append(f"{'':13}{location}: {each.example[:_SHOWN]}")
    total = counted(sum(each.count for each in found), "reject")
    lines += ["", f"{total}. Once a cause is fixed, `hitparade quarantine replay` reads them again."]
    return "\n".join(map(printable, lines))
