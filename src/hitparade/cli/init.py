"""`hitparade init`: prints a draft of a deployment file. It needs no Spark."""

import sys
from argparse import Namespace

from hitparade.config.loader import encoding_problem
from hitparade.config.model import DEFAULT_ENCODING, Deployment
from hitparade.errors import InputError
from hitparade.files.draft import draft
from hitparade.files.sample import read_sample
from hitparade.home import Home


def main(options: Namespace, deployment: Deployment, home: Home) -> None:
    if options.encoding and (problem := encoding_problem(options.encoding)):
        raise InputError(problem)
    sample = read_sample(options.file, options.encoding or DEFAULT_ENCODING)
    sys.stdout.write(draft(*sample, options.encoding))
