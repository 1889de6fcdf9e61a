"""Holds the entry points of the command, and of the jobs under spark-submit."""

import sys
from collections.abc import Sequence

from hitparade.cli.options.parser import build_parser
from hitparade.cli.runner import execute, interrupt_on_signals


def main(arguments: Sequence[str] | None = None) -> int:
    parser = build_parser()
    arguments = sys.argv[1:] if arguments is None else arguments
    if not arguments:
        parser.print_help(sys.stderr)
        return 2
    # argparse closes a list of positionals at the first option, as in `top free daily -k 5 country=us`.
    options, rest = parser.parse_known_args(arguments)
    positionals = next(
        (getattr(options, name) for name in ("files", "dimensions", "ids") if name in options), None
    )
    if rest and (positionals is None or any(word.startswith("-") for word in rest)):
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    if positionals is not None:
        positionals += rest
    interrupt_on_signals()
    return execute(options)


def submit(*command: str) -> int:
    """Runs a command with the options that spark-submit has passed to its job file."""
    return execute(build_parser().parse_args([*command, *sys.argv[1:]]))
