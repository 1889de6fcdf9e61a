"""Defines the options of `hitparade leaderboard` and `hitparade counter`."""

from hitparade.cli.options.common import Commands, add_board, add_command, add_format, positive


def add_lookups(commands: Commands) -> None:
    board = add_command(commands, "leaderboard", "lookups:leaderboard", "any player's place on a board")
    add_board(board)
    board.add_argument("--season", metavar="NAME", help="a past one: its name or first day, or 'previous'")
    board.add_argument("--player", metavar="ID", help="the rank of this one, in place of the top")
    shown = board.add_mutually_exclusive_group()
    shown.add_argument("-k", type=positive, default=10, metavar="N", help="the first N (default: 10)")
    shown.add_argument("--around", type=positive, metavar="W", help="the W players either side")
    shown.add_argument("--friends", nargs="+", action="extend", metavar="ID", help="the player among these")

    counter = add_command(commands, "counter", "lookups:counter", "the values of counters, or one's history")
    counter.add_argument("ids", nargs="+", metavar="ID")
    counter.add_argument("--history", action="store_true", help="hour by hour (default: the last 24)")
    counter.add_argument("--from", dest="first", metavar="A", help="ISO 8601")
    counter.add_argument("--to", dest="last", metavar="B", help="default: now")
    for parser in (board, counter):
        add_format(parser)
