"""A standalone Spark cluster, on loopback or on the machines of a private network."""

import os
import re
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil
import pyspark

from hitparade.runtime import supervisor
from hitparade.runtime.downloads.programs import java_home
from support.site import wait_for

SPARK_HOME = Path(pyspark.__file__).parent
_QUICK_START = "-XX:TieredStopAtLevel=1"
SETTINGS = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.extraJavaOptions": _QUICK_START,
    "spark.executor.extraJavaOptions": _QUICK_START,
    "spark.ui.enabled": "false",
    "spark.sql.shuffle.partitions": "2",
    "spark.databricks.delta.snapshotPartitions": "1",
}


def spark_environment():
    return os.environ | {
        "JAVA_HOME": str(java_home()),
        "SPARK_HOME": str(SPARK_HOME),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_DAEMON_JAVA_OPTS": f"{_QUICK_START} -Dspark.master.rest.enabled=false",
    }


@contextmanager
def spark_cluster(folder, cores, host="127.0.0.1", machines=(None,)):
    """Yields the master's URL, and the process of the worker on each machine. None is this one."""
    with ExitStack() as cleanup:
        started = []

        def start(role, machine, ready, *words):
            log = folder / f"{role}-{len(started)}.log"
            command = [SPARK_HOME / "bin" / "spark-class", f"org.apache.spark.deploy.{role.lower()}.{role}"]
            command += [
                "--host",
                machine.address if machine else host,
                "--port",
                "0",
                "--webui-port",
                "0",
                *words,
            ]
            output = {"stdout": cleanup.enter_context(log.open("w")), "stderr": subprocess.STDOUT}
            process = supervisor.start(
                machine.command(*command) if machine else command, env=spark_environment(), **output
            )
            started.append(cleanup.enter_context(process))
            wait_for(lambda: process.poll() is not None or re.search(ready, log.read_text()), role)
            assert process.poll() is None, log.read_text()
            return log.read_text()

        url = re.search(rf"spark://{host}:\d+", start("Master", None, "elected leader"))[0]
        for machine in machines:
            start(
                "Worker",
                machine,
                "Successfully registered",
                "--cores",
                str(cores),
                "--work-dir",
                folder / "work",
                url,
            )
        yield url, started[1:]


def executors_of(worker):
    return [
        each
        for each in psutil.Process(worker.pid).children(recursive=True)
        if "--executor-id" in _command(each)
    ]


def _command(process):
    try:
        return process.cmdline()
    except psutil.NoSuchProcess:
        return []
