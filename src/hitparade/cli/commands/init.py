"""`hitparade init` prints a draft of a deployment file. It needs no Spark."""

import sys
from argparse import Namespace

from hitparade.config.loader import encoding_problem
from hitparade.config.model import Deployment
from hitparade.core.errors import InputError
from hitparade.core.home import Home
from hitparade.events.drafting.draft import draft


def main(options: Namespace, deployment: Deployment, home: Home) -> None:
    if options.encoding and (problem := encoding_problem(options.encoding)):
        raise InputError(problem)
    sys.stdout.write(draft(options.file, options.encoding, options.item or (), options.time or ()))
