"""Defines the options of the analysts' commands, which only read the lake."""

from argparse import Action, ArgumentParser, Namespace

from hitparade.cli.options.common import (
    Commands,
    add_board,
    add_command,
    add_dimensions,
    add_format,
    add_verbatim,
    positive,
)


class _FromTheLake(Action):
    """Gives the command another handler, so that neither imports what only the other needs."""

    def __call__(
        self, parser: ArgumentParser, options: Namespace, value: object, flag: object = None
    ) -> None:
        options.at = value
        options.handler = "history:top_at"


def add_at(top: ArgumentParser) -> None:
    top.add_argument(
        "--at", action=_FromTheLake, metavar="T", help="ISO 8601: the last snapshot at or before T"
    )


def add_period(parser: ArgumentParser) -> None:
    parser.add_argument("--period", metavar="P", help="a final board: 'previous', or its name or first day")


def add_analyses(commands: Commands) -> None:
    history = add_command(commands, "history", "history:history", "an item's ranks over time")
    history.add_argument("item", metavar="ITEM")
    add_dimensions(history)
    history.add_argument("--chart", help="default: every one that has these dimensions")
    history.add_argument("--window", help="default: every one")
    history.add_argument("--all", action="store_true", help="a dimension that is left out may have any value")
    history.add_argument("--finals", action="store_true", help="only the final board of each period")
    history.add_argument("--from", dest="first", metavar="A", help="ISO 8601: no snapshot before A")
    history.add_argument("--to", dest="last", metavar="B", help="ISO 8601: no snapshot after B")
    add_format(history, "table", "csv", "json")
    history.add_argument(
        "-k", type=positive, metavar="N", help="show each board's last N ranks (in a table: 10)"
    )
    add_verbatim(history)

    movers = add_command(commands, "movers", "movers", "a board's largest rises and falls, and new entries")
    add_board(movers)
    add_period(movers)
    add_format(movers, "table", "csv", "json")
    movers.add_argument("-k", type=positive, default=10, metavar="N", help="of each kind (default: 10)")
    add_verbatim(movers)

    explain = add_command(commands, "explain", "explain", "why an item is where it is, or absent")
    add_board(explain, "item")
    explain.add_argument("--as-of", metavar="T", help="ISO 8601 (default: that of the published board)")
    add_format(explain)
    explain.add_argument(
        "-k", type=positive, default=3, metavar="N", help="events to show of each kind (default: 3)"
    )

    backtest = add_command(
        commands, "backtest", "backtest", "how the boards would differ under another definition"
    )
    backtest.add_argument("other", metavar="OTHER", help="a deployment file, or the name of a preset")
    backtest.add_argument("--as-of", metavar="T", help="ISO 8601 (default: that of the last batch run)")
    add_format(backtest, "table", "csv", "json")
    backtest.add_argument("-k", type=positive, metavar="N", help="compare only the first N of each board")
    add_verbatim(backtest)

    ddl = add_command(commands, "ddl", "ddl", "SQL that registers the tables in a Spark catalog")
    ddl.add_argument("--database", metavar="NAME", help="default: the deployment's name")
