"""Runs `hitparade reread` under spark-submit, with the same options."""

import sys

from hitparade.cli.runner import submit

if __name__ == "__main__":
    sys.exit(submit("reread"))
