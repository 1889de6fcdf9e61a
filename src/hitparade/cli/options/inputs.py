"""The command line for loading files, and for taking a load or a span of Kafka back."""

import argparse
from collections.abc import Callable

_OVERLAP = "for rows that may repeat an earlier file's: leave them out, or count them (default: refuse)"


def add_inputs(
    add_command: Callable[..., argparse.ArgumentParser], rank: argparse.ArgumentParser, files: str
) -> None:
    """`add_command` takes a name, a handler, a summary and what it writes. `files` is the help on a file."""
    load = add_command("load", "cli.commands.load:main", "files into the event log", "lake")
    send = add_command("send", "cli.commands.send:main", "files into Kafka", "kafka")
    for parser in (load, send):
        parser.add_argument("files", nargs="+", metavar="FILE", help=files)
    for parser in (rank, load, send):
        parser.add_argument("--overlap", choices=("skip", "keep"), help=_OVERLAP)
    load.add_argument(
        "--replace", action="store_true", help="in place of their earlier load, and correct the boards"
    )

    loads = add_command("loads", "cli.commands.loads:main", "the files in the event log")
    loads.add_argument("--format", choices=("table", "json"), default="table", help="default: table")

    unload = add_command(
        "unload", "cli.commands.unload:main", "take loaded files back, and correct the boards", "lake"
    )
    unload.add_argument("files", nargs="*", metavar="FILE", help="a file or folder that was loaded")
    unload.add_argument("--number", type=int, metavar="N", help="only of this load, as `loads` numbers it")

    reread = add_command(
        "reread", "cli.commands.reread:main", "read a span of Kafka again, and correct the boards", "lake"
    )
    reread.add_argument(
        "--from", dest="first", required=True, metavar="T", help="when the stream received the first message"
    )
    reread.add_argument("--to", dest="last", metavar="T", help="the end, which is left out (default: now)")

    for parser in (load, unload, reread):
        parser.add_argument("--as-of", metavar="T", help="of the corrected boards (default: now)")
        parser.add_argument("--force", action="store_true", help="go on even if a gate would block them")
