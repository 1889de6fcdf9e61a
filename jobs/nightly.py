"""Runs `hitparade batch nightly` under spark-submit, with the same options."""

import sys

from hitparade.cli.main import submit

if __name__ == "__main__":
    sys.exit(submit("batch", "nightly"))
