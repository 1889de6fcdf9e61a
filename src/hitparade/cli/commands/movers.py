"""`hitparade movers` prints a board's largest moves. It reads the lake, with no Spark and no Redis."""

import sys
from argparse import Namespace
from collections.abc import Sequence
from decimal import Decimal

from hitparade.analysis.movers import Mover, Movers, stored_movers
from hitparade.cli.options.words import read_address, read_period
from hitparade.cli.output import catalog_members
from hitparade.config.model import Deployment
from hitparade.core.clock import format_instant
from hitparade.core.console import printable
from hitparade.core.formatting import aligned, csv_line, digits, exact_json, seconds, title
from hitparade.core.home import Home
from hitparade.lake.read_only import ReadOnlyLake
from hitparade.serving.addresses import Address
from hitparade.serving.board_version import BoardVersion

_COLUMNS = ("movement", "rank", "previous_rank", "change", "item_id", "score")


def main(options: Namespace, deployment: Deployment, home: Home) -> None:
    period = read_period(options, deployment)
    address, window = read_address(options, deployment)
    lake = ReadOnlyLake(home.tables(deployment.name), deployment)
    version, movers = stored_movers(lake, address, window, period, options.k)
    if options.format == "json":
        print(_as_json(address, version, movers))
    elif options.format == "csv":
        sys.stdout.write(csv_line(["chart", "window", *address.by, *_COLUMNS]))
        for each in (*movers.rises, *movers.falls, *movers.new):
            row = [address.chart, address.window, *address.values, *_values(each)]
            sys.stdout.write(csv_line(row, verbatim=options.verbatim))
    else:
        print(_as_table(address, version, movers))


def _values(mover: Mover) -> tuple[object, ...]:
    line = mover.line
    return mover.movement, line.rank, mover.previous_rank, mover.change, line.item_id, Decimal(line.score)


def _as_json(address: Address, version: BoardVersion, movers: Movers) -> str:
    def entries(own: Sequence[Mover]) -> list[dict[str, object]]:
        return [
            dict(zip(_COLUMNS, _values(each), strict=True))
            | catalog_members(each.line.name, each.line.attributes)
            for each in own
        ]

    return exact_json(
        {"chart": address.chart, "window": address.window, "dimensions": address.dimensions}
        | {"period": version.period, "as_of": seconds(version.stamp.as_of)}
        | {"against": movers.against, "compared_with": seconds(movers.compared_with)}
        | {"rises": entries(movers.rises), "falls": entries(movers.falls), "new": entries(movers.new)}
    )


def _as_table(address: Address, version: BoardVersion, movers: Movers) -> str:
    rows = [
        (
            str(each.movement) if each.change is None else f"{each.change:+}",
            str(each.line.rank),
            str(each.previous_rank or ""),
            each.line.item_id,
            digits(Decimal(each.line.score), ","),
            each.line.name or "",
        )
        for each in (*movers.rises, *movers.falls, *movers.new)
    ]
    header = ("move", "rank", "was", "item_id", "score", "name" if any(row[-1] for row in rows) else "")
    period = f"{printable(version.period)}, " if version.period else ""
    other = (
        "the last period"
        if movers.against == "period"
        else f"the snapshot of {format_instant(movers.compared_with)}"
    )
    lines = [
        title(address.chart, address.window, address.dimensions),
        f"{period}as of {format_instant(version.stamp.as_of)}, against {other}",
        *(aligned([header, *rows], ">>><><") if rows else ["  nothing has moved"]),
    ]
    return "\n".join(lines)
