"""`hitparade unload` takes the events and rejects of loaded files out of the lake, and off the boards."""

from argparse import Namespace

from hitparade.batch.corrections.unload import (
    choose_loads,
    unload,
)
from hitparade.cli.commands.correction import correct
from hitparade.config.model import Deployment
from hitparade.core.errors import InputError
from hitparade.core.home import Home
from hitparade.lake.read_only import existing_lake


def main(options: Namespace, deployment: Deployment, home: Home) -> None:
    if not options.files and options.number is None:
        raise InputError("name the files to take back, or give --number. `hitparade loads` lists them.")
    lake = existing_lake(home.tables(deployment.name), deployment)
    choose_loads(lake, options.files, options.number)  # This refuses a wrong name before Spark starts.
    correct(options, lake, home, "Unloading", lambda job: unload(job, options.files, options.number))
