"""The command lines of `hitparade leaderboard` and `hitparade counter`."""

from hitparade.cli.options.jobs import Commands, add_command, positive


def add_lookups(commands: Commands) -> None:
    board = add_command(
        commands, "leaderboard", "cli.commands.lookups:leaderboard", "any player's place on a board"
    )
    board.add_argument("chart", metavar="CHART")
    board.add_argument("window", metavar="WINDOW")
    board.add_argument(
        "dimensions", nargs="*", metavar="DIMENSION=VALUE", help="one that is left out is 'all'"
    )
    board.add_argument("--season", metavar="NAME", help="a past one: its name or first day, or 'previous'")
    board.add_argument("--player", metavar="ID", help="the rank of this one, in place of the top")
    shown = board.add_mutually_exclusive_group()
    shown.add_argument("-k", type=positive, default=10, metavar="N", help="the first N (default: 10)")
    shown.add_argument("--around", type=positive, metavar="W", help="the W players either side")
    shown.add_argument("--friends", nargs="+", action="extend", metavar="ID", help="the player among these")

    counter = add_command(
        commands, "counter", "cli.commands.lookups:counter", "the values of counters, or one's history"
    )
    counter.add_argument("ids", nargs="+", metavar="ID")
    counter.add_argument("--history", action="store_true", help="hour by hour (default: the last 24)")
    counter.add_argument("--from", dest="first", metavar="A", help="ISO 8601")
    counter.add_argument("--to", dest="last", metavar="B", help="default: now")
    for parser in (board, counter):
        parser.add_argument("--format", choices=("table", "json"), default="table", help="default: table")
