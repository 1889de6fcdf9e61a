"""Holds the pieces that the parsers share.

They are built on argparse, from the standard library. It already does all that the command needs, and a
command's module is imported only when it runs.
"""

import argparse
from typing import Literal, TypeAlias

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"


Written: TypeAlias = Literal["kafka", "lake", "boards"]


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
    """Adds a command. Its `handler` is a module of `cli.commands`, with `:function` unless that is `main`.

    The handler is called with the options, the deployment and the home. A command that `writes` is first
    checked for a wrong shell, file or clock.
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


def add_format(parser: argparse.ArgumentParser, *formats: str) -> None:
    """The first format is the default. With none given, they are a table and JSON."""
    formats = formats or ("table", "json")
    parser.add_argument("--format", choices=formats, default=formats[0], help=f"default: {formats[0]}")


def add_board(parser: argparse.ArgumentParser, *more: str) -> None:
    """Adds the words that name a board. `more` are further words, before its dimensions."""
    for name in ("chart", "window", *more):
        parser.add_argument(name, metavar=name.upper())
    add_dimensions(parser)


def add_dimensions(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "dimensions", nargs="*", metavar="DIMENSION=VALUE", help="one that is left out is 'all'"
    )


def add_output(parser: argparse.ArgumentParser, *formats: str) -> None:
    add_format(parser, *formats)
    parser.add_argument(
        "-k", type=positive, metavar="N", help="entries to show of each board (in a table: 10)"
    )
    add_verbatim(parser)


def add_verbatim(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--verbatim", action="store_true", help="in CSV, put no ' before text that a spreadsheet would run"
    )


def positive(text: str) -> int:
    if not text.isdecimal() or len(text) > 12 or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number above zero, not '{text}'")
    return int(text)
