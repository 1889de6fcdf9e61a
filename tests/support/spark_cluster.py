"""A standalone Spark cluster on loopback."""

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
def spark_cluster(folder, workers, cores, apart=False):
    """Yields the master's URL, and a function that gives the running executors.

    A worker that is `apart` has an empty `folder` and shared memory of its own.
    """
    with ExitStack() as cleanup:
        started = []

        def start(role, ready, *words):
            log = folder / f"{role}-{len(started)}.log"
            command = [SPARK_HOME / "bin" / "spark-class", f"org.apache.spark.deploy.{role.lower()}.{role}"]
            command += ["--host", "127.0.0.1", "--port", "0", "--webui-port", "0", *words]
            if apart and role == "Worker":
                hide = 'mount -t tmpfs own "$0" && mount -t tmpfs own /dev/shm && TMPDIR="$0" exec "$@"'
                command = ["unshare", "--map-root-user", "--mount", "sh", "-c", hide, folder, *command]
            output = {"stdout": cleanup.enter_context(log.open("w")), "stderr": subprocess.STDOUT}
            started.append(
                process := cleanup.enter_context(supervisor.start(command, env=spark_environment(), **output))
            )
            wait_for(lambda: process.poll() is not None or re.search(ready, log.read_text()), role)
            assert process.poll() is None, log.read_text()
            return log.read_text()

        def executors():
            below = (
                each for worker in started for each in psutil.Process(worker.pid).children(recursive=True)
            )
            return [each for each in below if "--executor-id" in _command(each)]

        url = re.search(r"spark://127.0.0.1:\d+", start("Master", "elected leader"))[0]
        for _ in range(workers):
            start(
                "Worker", "Successfully registered", "--cores", str(cores), "--work-dir", folder / "work", url
            )
        yield url, executors


def _command(process):
    try:
        return process.cmdline()
    except psutil.NoSuchProcess:
        return []
