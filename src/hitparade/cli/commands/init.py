"""`hitparade init` prints a draft of a deployment file. It needs no Spark."""

import sys
from argparse import Namespace

from hitparade.config.loader import encoding_problem
from hitparade.config.model import DEFAULT_ENCODING, Deployment
from hitparade.core.errors import InputError
from hitparade.core.home import Home
from hitparade.events.files.draft import draft
from hitparade.events.files.sample import read_sample


def main(options: Namespace, deployment: Deployment, home: Home) -> None:
    if options.encoding and (problem := encoding_problem(options.encoding)):
        raise InputError(problem)
    sample = read_sample(options.file, options.encoding or DEFAULT_ENCODING)
    sys.stdout.write(draft(*sample, options.encoding))
