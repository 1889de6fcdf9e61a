"""Builds the command line that runs a batch job through spark-submit."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path

from hitparade.config.airflow import SubmitSettings
from hitparade.config.model import Deployment
from hitparade.core.home import LOOPBACK, Home
from hitparade.runtime.downloads.jars import reaches_s3, s3_connector, spark_connectors
from hitparade.runtime.downloads.programs import java_home

_JOBS = Path(__file__).parents[2] / "jobs"


def submit_command(settings: SubmitSettings, deployment: Deployment, home: Home, job: str) -> list[str]:
    """Uses client mode, so that the driver reads this machine's deployment file and its errors reach the
    caller.
    """
    command = [settings.program or str(_pyspark_folder() / "bin" / "spark-submit")]
    command += ["--master", settings.master, "--deploy-mode", "client", "--name", f"hitparade {job}"]
    if settings.connectors:
        jars = [*spark_connectors(), *(s3_connector() if reaches_s3(deployment, home.lake) else [])]
        command += ["--jars", ",".join(jar.as_uri() for jar in jars)]
    # The job sets the rest of `spark:` itself, but by then the driver's JVM has started.
    for name, value in deployment.spark.items():
        if name.startswith("spark.driver."):
            command += ["--conf", f"{name}={value}"]
    return [*command, *settings.options, (_JOBS / f"{job}.py").as_uri()]


def submit_environment(settings: SubmitSettings) -> dict[str, str]:
    defaults = {"PYSPARK_PYTHON": sys.executable, "PYSPARK_DRIVER_PYTHON": sys.executable}
    if settings.master.startswith("local"):
        defaults["SPARK_LOCAL_IP"] = LOOPBACK
    environment = defaults | dict(os.environ)
    if settings.program is None:
        environment |= {"SPARK_HOME": str(_pyspark_folder()), "JAVA_HOME": str(java_home())}
    return environment


def _pyspark_folder() -> Path:
    pyspark = find_spec("pyspark")
    assert pyspark
    assert pyspark.origin
    return Path(pyspark.origin).parent
