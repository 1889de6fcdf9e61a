"""`hitparade submit` runs a job under spark-submit, with the connectors that it needs."""

import os
from argparse import Namespace

from hitparade.config.model import Deployment
from hitparade.core.errors import InputError
from hitparade.core.home import Home
from hitparade.runtime.spark.submit import submit_command, submit_environment
from hitparade.runtime.spark.versions import require_usable_installation


def main(options: Namespace, deployment: Deployment, home: Home) -> None:
    if not (settings := deployment.airflow.spark_submit):
        raise InputError(
            f"{deployment.name} has no `airflow.spark_submit` to name a master. Is -c before JOB?"
        )
    require_usable_installation()
    config = f"--config={getattr(options, 'config', 'appstore')}"
    command = [*submit_command(settings, deployment, home, options.job), config, *options.words]
    try:
        os.execvpe(command[0], command, submit_environment(settings))
    except OSError as error:
        raise InputError(f"cannot run {command[0]}: {error.strerror}") from None
