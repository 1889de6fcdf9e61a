"""`hitparade init`: prints a draft of a deployment file. It needs no Spark."""

import sys
from argparse import Namespace

from hitparade.config.model import Deployment
from hitparade.files.draft import draft
from hitparade.files.sample import read_sample
from hitparade.home import Home


def main(options: Namespace, deployment: Deployment, home: Home) -> None:
    sys.stdout.write(draft(*read_sample(options.file)))
