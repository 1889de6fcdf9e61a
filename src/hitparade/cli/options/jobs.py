"""Defines the options of the commands that count events."""

from hitparade.cli.options.common import Commands, add_command, add_config, add_format, add_output, positive
from hitparade.cli.options.inputs import FILES_HELP, add_inputs


def add_jobs(commands: Commands) -> None:
    rank = add_command(commands, "rank", "rank", "files to boards, with no server and no stored state")
    rank.add_argument("files", nargs="+", metavar="FILE", help=FILES_HELP)
    rank.add_argument("--as-of", metavar="T", help="ISO 8601 (default: just after the newest event)")
    add_output(rank, "table", "csv", "json")
    rank.add_argument("--all", action="store_true", help="in a table, show every board, however many")
    rank.add_argument("--catalog", metavar="FILE", help="items' attributes, as for `catalog load`")

    add_inputs(commands, rank)

    stream = add_command(commands, "stream", "stream", "new events into the log, and live boards", "boards")
    stream.add_argument(
        "--once", action="store_true", help="take what has arrived, refresh every board, exit"
    )
    stream.add_argument("--as-of", metavar="T", help="ISO 8601 (default: the time of each tick)")
    stream.add_argument(
        "--accept-gap", action="store_true", help="carry on if the source has lost unread events"
    )

    check = add_command(commands, "check", "check", "try the deployment on a sample, storing nothing")
    check.add_argument("files", nargs="*", metavar="FILE", help="default: the latest messages of the topics")
    check.add_argument("--sample", type=positive, default=1000, metavar="N", help="events (default: 1000)")
    add_format(check)
    _add_batch(commands)
    _add_quarantine(commands)
    _add_catalog(commands)
    _add_repairs(commands)


def _add_repairs(commands: Commands) -> None:
    rebuild = add_command(commands, "rebuild", "rebuild", "every board into Redis, from the lake", "boards")
    erase = add_command(commands, "erase", "erase", "remove a person, for good", "boards")
    person = erase.add_mutually_exclusive_group(required=True)
    for name, summary in {"user": "by user_id", "item": "a person who is an item, such as a player"}.items():
        person.add_argument(
            f"--{name}", dest=f"{name}_id", nargs="+", action="extend", metavar="ID", help=summary
        )
    person.add_argument("--resume", action="store_true", help="finish the erasures that were stopped")
    person.add_argument(
        "--again", action="store_true", help="all who are erased, as after a change of `people`"
    )
    erase.add_argument("--who", metavar="NAME", help="for the record (default: your login name)")
    erase.add_argument(
        "--force", action="store_true", help="let its batch run take new events that a gate would block"
    )
    rewind = add_command(commands, "rewind", "rewind", "take back what ran on a fast clock", "lake")
    rewind.add_argument("--force", action="store_true", help="go on even if a gate would block its batch run")
    for parser in (rebuild, erase):
        parser.add_argument("--as-of", metavar="T", help="of the boards, in ISO 8601 (default: now)")


def _add_catalog(commands: Commands) -> None:
    catalog = commands.add_parser("catalog", help="items' names, and attributes for the charts")
    add_config(catalog)
    actions = catalog.add_subparsers(metavar="ACTION", required=True)
    load = add_command(actions, "load", "catalog", "add or update the items of a file", "lake")
    load.add_argument("file", metavar="FILE", help="with item_id, and name or any of the deployment's fields")
    load.add_argument("--replace", action="store_true", help="drop all that the catalog had")


def _add_quarantine(commands: Commands) -> None:
    listing = add_command(commands, "quarantine", "quarantine", "what could not be read, by reason")
    add_format(listing)
    replay = add_command(
        listing.add_subparsers(metavar="ACTION"),
        "replay",
        "replay",
        "read rejects again, and move those now readable into the event log",
        "lake",
    )
    replay.add_argument(
        "--reason", default="", metavar="TEXT", help="only those whose reason holds this text"
    )


def _add_batch(commands: Commands) -> None:
    batch = commands.add_parser("batch", help="exact boards, to Delta and Redis")
    add_config(batch)
    runs = batch.add_subparsers(metavar="RUN", required=True)
    hourly = add_command(runs, "hourly", "hourly", "exact boards, published and kept as a snapshot", "boards")
    nightly = add_command(
        runs, "nightly", "nightly", "the same with an audit of the totals; upkeep", "boards"
    )
    for run in (hourly, nightly):
        run.add_argument(
            "--as-of", metavar="T", help="ISO 8601 (default: now); before the last run, a backfill"
        )
        run.add_argument("--force", action="store_true", help="publish even if a gate would block the run")
    hourly.add_argument(
        "--from", dest="first", metavar="A", help="with --to: a run for each hour from A to B"
    )
    hourly.add_argument("--to", dest="last", metavar="B", help="A and B are included")
    hourly.add_argument("--every", choices=("hour", "day"), help="day: each midnight from A to B instead")
    hourly.add_argument(
        "--redefine-finals",
        action="store_true",
        help="remake closed periods under today's charts and catalog",
    )
    nightly.add_argument("--at-last-run", action="store_true", help="take T from the last run")
    nightly.add_argument("--full", action="store_true", help="recount every day, however large the log")
    nightly.add_argument("--only", choices=("audit", "upkeep"), help="default: both")
