"""The command line of the jobs. It imports none of them, so that `--help` starts no Spark."""

import argparse
from functools import partial
from typing import Literal, TypeAlias

from hitparade.cli.options.inputs import add_inputs
from hitparade.config.model import Deployment
from hitparade.core.clock import Instant, format_instant, now, parse_instant
from hitparade.core.errors import InputError

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"
Written: TypeAlias = Literal["kafka", "lake", "boards"]

_FILES = "CSV, TSV, .xlsx, JSON Lines, a JSON array or Parquet, plain or gzipped, or a folder of those"


def add_config(parser: argparse.ArgumentParser) -> None:
    # With no default here, a `-c` before the command is not overwritten.
    parser.add_argument(
        "-c",
        "--config",
        default=argparse.SUPPRESS,
        metavar="DEPLOYMENT",
        help="a deployment file, or the name of a preset (default: appstore)",
    )


def add_command(
    commands: Commands, name: str, handler: str, summary: str, writes: Written | None = None
) -> argparse.ArgumentParser:
    """`handler` is `module:function`, under `hitparade`. It gets the options, deployment and home.

    A command that `writes` is first checked for a wrong shell, file or clock.
    """
    parser = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
    parser.set_defaults(handler=handler, writes=writes)
    add_config(parser)
    if writes == "boards":
        parser.add_argument(
            "--redefine", action="store_true", help="use this file, though it is superseded or seems foreign"
        )
        parser.add_argument(
            "--take-over", action="store_true", help="replace the boards that Redis has from another lake"
        )
    return parser


def add_output(parser: argparse.ArgumentParser, formats: tuple[str, ...]) -> None:
    parser.add_argument("--format", choices=formats, default=formats[0], help=f"default: {formats[0]}")
    parser.add_argument(
        "-k", type=positive, metavar="N", help="entries to show of each board (in a table: 10)"
    )
    add_verbatim(parser)


def add_verbatim(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--verbatim", action="store_true", help="in CSV, put no ' before text that a spreadsheet would run"
    )


def add_jobs(commands: Commands) -> None:
    rank = add_command(
        commands, "rank", "cli.commands.rank:main", "files to boards, with no server and no stored state"
    )
    rank.add_argument("files", nargs="+", metavar="FILE", help=_FILES)
    rank.add_argument("--as-of", metavar="T", help="ISO 8601 (default: just after the newest event)")
    add_output(rank, ("table", "csv", "json"))
    rank.add_argument("--all", action="store_true", help="in a table, show every board, however many")
    rank.add_argument("--catalog", metavar="FILE", help="items' attributes, as for `catalog load`")

    add_inputs(partial(add_command, commands), rank, _FILES)

    stream = add_command(
        commands, "stream", "cli.commands.stream:main", "Kafka into the event log, and live boards", "boards"
    )
    stream.add_argument(
        "--once", action="store_true", help="take what has arrived, refresh every board, exit"
    )
    stream.add_argument("--as-of", metavar="T", help="ISO 8601 (default: the time of each tick)")
    stream.add_argument(
        "--accept-gap", action="store_true", help="carry on if Kafka has lost unread messages"
    )

    check = add_command(
        commands, "check", "cli.commands.check:main", "try the deployment on a sample, storing nothing"
    )
    check.add_argument("files", nargs="*", metavar="FILE", help="default: the latest messages of the topics")
    check.add_argument("--sample", type=positive, default=1000, metavar="N", help="events (default: 1000)")
    check.add_argument("--format", choices=("table", "json"), default="table", help="default: table")
    _add_batch(commands)
    _add_quarantine(commands)
    _add_catalog(commands)
    _add_repairs(commands)


def _add_repairs(commands: Commands) -> None:
    rebuild = add_command(
        commands, "rebuild", "cli.commands.rebuild:main", "every board into Redis, from the lake", "boards"
    )
    erase = add_command(commands, "erase", "cli.commands.erase:main", "remove a person, for good", "boards")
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
    rewind = add_command(
        commands, "rewind", "cli.commands.rewind:main", "take back what ran on a fast clock", "lake"
    )
    rewind.add_argument("--force", action="store_true", help="go on even if a gate would block its batch run")
    for parser in (rebuild, erase):
        parser.add_argument("--as-of", metavar="T", help="of the boards, in ISO 8601 (default: now)")


def _add_catalog(commands: Commands) -> None:
    catalog = commands.add_parser("catalog", help="items' names, and attributes for the charts")
    add_config(catalog)
    actions = catalog.add_subparsers(metavar="ACTION", required=True)
    load = add_command(
        actions, "load", "cli.commands.catalog:main", "add or update the items of a file", "lake"
    )
    load.add_argument("file", metavar="FILE", help="with item_id, and name or any of the deployment's fields")
    load.add_argument("--replace", action="store_true", help="drop all that the catalog had")


def _add_quarantine(commands: Commands) -> None:
    listing = add_command(
        commands, "quarantine", "cli.commands.quarantine:main", "what could not be read, by reason"
    )
    listing.add_argument("--format", choices=("table", "json"), default="table", help="default: table")
    replay = add_command(
        listing.add_subparsers(metavar="ACTION"),
        "replay",
        "cli.commands.replay:main",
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
    hourly = add_command(
        runs, "hourly", "cli.commands.hourly:main", "exact boards, published and kept as a snapshot", "boards"
    )
    nightly = add_command(
        runs, "nightly", "cli.commands.nightly:main", "the same with an audit of the totals; upkeep", "boards"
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


def positive(text: str) -> int:
    if not text.isdecimal() or len(text) > 12 or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number above zero, not '{text}'")
    return int(text)


def read_as_of(options: argparse.Namespace, deployment: Deployment, *, publishes: bool) -> Instant | None:
    if options.as_of is None:
        return None
    try:
        as_of = parse_instant(options.as_of, deployment.zone)
    except ValueError as error:
        raise InputError(f"--as-of: {error}") from None
    if publishes and as_of > now():
        raise InputError(
            f"--as-of: {format_instant(as_of)} is in the future. Boards of that time would miss the events "
            "still to come, and no earlier board could replace them."
        )
    return as_of
