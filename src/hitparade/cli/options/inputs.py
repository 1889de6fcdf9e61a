"""Defines the options for loading files, and for taking a load or a span of Kafka back."""

import argparse

from hitparade.cli.options.common import Commands, add_command, add_format

FILES_HELP = "CSV, TSV, .xlsx, JSON Lines, a JSON array or Parquet, plain or gzipped, or a folder of those"
_OVERLAP = "for rows that may repeat an earlier file's: leave them out, or count them (default: refuse)"


def add_inputs(commands: Commands, rank: argparse.ArgumentParser) -> None:
    load = add_command(commands, "load", "load", "files into the event log", "lake")
    send = add_command(commands, "send", "send", "files into Kafka", "kafka")
    for parser in (load, send):
        parser.add_argument("files", nargs="+", metavar="FILE", help=FILES_HELP)
    for parser in (rank, load, send):
        parser.add_argument("--overlap", choices=("skip", "keep"), help=_OVERLAP)
    load.add_argument(
        "--replace", action="store_true", help="in place of their earlier load, and correct the boards"
    )

    loads = add_command(commands, "loads", "loads", "the files in the event log")
    add_format(loads)

    unload = add_command(
        commands, "unload", "unload", "take loaded files back, and correct the boards", "lake"
    )
    unload.add_argument("files", nargs="*", metavar="FILE", help="a file or folder that was loaded")
    unload.add_argument("--number", type=int, metavar="N", help="only of this load, as `loads` numbers it")

    reread = add_command(
        commands, "reread", "reread", "read a span of Kafka again, and correct the boards", "lake"
    )
    reread.add_argument(
        "--from", dest="first", required=True, metavar="T", help="when the stream received the first message"
    )
    reread.add_argument("--to", dest="last", metavar="T", help="the end, which is left out (default: now)")

    for parser in (load, unload, reread):
        parser.add_argument("--as-of", metavar="T", help="of the corrected boards (default: now)")
        parser.add_argument("--force", action="store_true", help="go on even if a gate would block them")
