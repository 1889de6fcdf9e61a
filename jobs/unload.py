"""Runs `hitparade unload` under spark-submit, with the same options."""

import sys

from hitparade.cli.main import submit

if __name__ == "__main__":
    sys.exit(submit("unload"))
