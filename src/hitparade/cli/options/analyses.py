"""The command line of the analysts' commands. They only read the lake."""

from argparse import Action, ArgumentParser, Namespace

from hitparade.cli.options.jobs import Commands, add_command, add_verbatim, positive

_LEFT_OUT = "one that is left out is 'all'"


class _FromTheLake(Action):
    """Gives the command another handler, so that neither imports what only the other needs."""

    def __call__(
        self, parser: ArgumentParser, options: Namespace, value: object, flag: object = None
    ) -> None:
        options.at = value
        options.handler = "cli.commands.history:top_at"


def add_at(top: ArgumentParser) -> None:
    top.add_argument(
        "--at", action=_FromTheLake, metavar="T", help="ISO 8601: the last snapshot at or before T"
    )


def add_analyses(commands: Commands) -> None:
    history = add_command(commands, "history", "cli.commands.history:history", "an item's ranks over time")
    history.add_argument("item", metavar="ITEM")
    history.add_argument("dimensions", nargs="*", metavar="DIMENSION=VALUE", help=_LEFT_OUT)
    history.add_argument("--chart", help="default: every one that has these dimensions")
    history.add_argument("--window", help="default: every one")
    history.add_argument("--all", action="store_true", help="a dimension that is left out may have any value")
    history.add_argument("--from", dest="first", metavar="A", help="ISO 8601: no snapshot before A")
    history.add_argument("--to", dest="last", metavar="B", help="ISO 8601: no snapshot after B")
    history.add_argument("--format", choices=("table", "csv", "json"), default="table", help="default: table")
    history.add_argument(
        "-k", type=positive, metavar="N", help="show each board's last N ranks (in a table: 10)"
    )
    add_verbatim(history)

    explain = add_command(
        commands, "explain", "cli.commands.explain:main", "why an item is where it is, or absent"
    )
    for name in ("chart", "window", "item"):
        explain.add_argument(name, metavar=name.upper())
    explain.add_argument("dimensions", nargs="*", metavar="DIMENSION=VALUE", help=_LEFT_OUT)
    explain.add_argument("--as-of", metavar="T", help="ISO 8601 (default: that of the published board)")
    explain.add_argument("--format", choices=("table", "json"), default="table", help="default: table")
    explain.add_argument(
        "-k", type=positive, default=3, metavar="N", help="events to show of each kind (default: 3)"
    )

    backtest = add_command(
        commands,
        "backtest",
        "cli.commands.backtest:main",
        "how the boards would differ under another definition",
    )
    backtest.add_argument("other", metavar="OTHER", help="a deployment file, or the name of a preset")
    backtest.add_argument("--as-of", metavar="T", help="ISO 8601 (default: that of the last batch run)")
    backtest.add_argument(
        "--format", choices=("table", "csv", "json"), default="table", help="default: table"
    )
    backtest.add_argument("-k", type=positive, metavar="N", help="compare only the first N of each board")
    add_verbatim(backtest)

    ddl = add_command(
        commands, "ddl", "cli.commands.ddl:main", "SQL that registers the tables in a Spark catalog"
    )
    ddl.add_argument("--database", metavar="NAME", help="default: the deployment's name")
