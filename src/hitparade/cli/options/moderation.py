"""Defines the options of `hitparade moderate` and `hitparade review`."""

from hitparade.cli.options.common import Commands, add_command, add_format, positive

_SUMMARIES = {
    "hide": "take items off every board",
    "restore": "let hidden items back",
    "void": "stop counting events, or all of a user's",
    "unvoid": "count them again",
    "approve": "let events that are held for review count",
    "refuse": "take held events off the review queue, uncounted",
}


def add_moderation(commands: Commands) -> None:
    queue = add_command(commands, "review", "moderate:review", "the events that are held for review")
    queue.add_argument("-k", type=positive, default=100, metavar="N", help="the oldest N (default: 100)")
    add_format(queue)
    listing = add_command(
        commands, "moderate", "moderate:show", "hide items and void events, or list the decisions"
    )
    add_format(listing)
    actions = listing.add_subparsers(metavar="ACTION")
    for action, summary in _SUMMARIES.items():
        parser = add_command(actions, action, "moderate:decide", summary, "lake")
        parser.set_defaults(action=action)
        if action in ("hide", "restore"):
            parser.add_argument("item_id", nargs="+", metavar="ITEM")
        elif action in ("approve", "refuse"):
            parser.add_argument("event_id", nargs="+", metavar="EVENT")
        else:
            subject = parser.add_mutually_exclusive_group(required=True)
            for name in ("event", "user"):
                subject.add_argument(f"--{name}", dest=f"{name}_id", nargs="+", action="extend", metavar="ID")
        parser.add_argument("--why", required=True, metavar="TEXT", help="the reason, for the record")
        parser.add_argument("--who", metavar="NAME", help="default: your login name")
