"""Runs a standalone Spark cluster on loopback, whose workers each keep to one core."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pyspark

from hitparade.runtime import supervisor
from hitparade.runtime.downloads.jars import class_path, spark_connectors
from hitparade.runtime.downloads.programs import java_home

_SPARK_HOME = Path(pyspark.__file__).parent


@contextmanager
def executors(folder: Path, count: int) -> Iterator[dict[str, str]]:
    """Yields the settings with which a job gets one executor on each worker."""
    environment = os.environ | {
        "JAVA_HOME": str(java_home()),
        "SPARK_HOME": str(_SPARK_HOME),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_DAEMON_JAVA_OPTS": "-XX:TieredStopAtLevel=1 -Dspark.master.rest.enabled=false",
        "PYSPARK_PYTHON": sys.executable,
    }
    with ExitStack() as cleanup:

        def start(core: int, role: str, ready: str, *words: str) -> str:
            log = folder / f"{role}-{core}-of-{count}.log"
            command = ["taskset", "--cpu-list", str(core), str(_SPARK_HOME / "bin" / "spark-class")]
            command += [f"org.apache.spark.deploy.{role.lower()}.{role}", "--host", "127.0.0.1"]
            command += ["--port", "0", "--webui-port", "0", *words]
            output = cleanup.enter_context(log.open("w"))
            process = supervisor.start(command, env=environment, stdout=output, stderr=subprocess.STDOUT)
            cleanup.enter_context(process)
            while ready not in log.read_text():
                if process.poll() is not None:
                    raise SystemExit(f"Spark's {role} has stopped:\n{log.read_text()}")
                time.sleep(0.1)
            return log.read_text()

        cores = sorted(os.sched_getaffinity(0))[:count]
        url = re.findall(r"spark://127.0.0.1:\d+", start(cores[0], "Master", "elected leader"))[0]
        for core in cores:
            start(core, "Worker", "Successfully registered", "--cores", "1", "-d", str(folder / "work"), url)
        yield {
            "spark.master": url,
            "spark.executor.memory": "4g",
            "spark.executor.extraClassPath": class_path(spark_connectors()),
            "spark.executor.extraJavaOptions": "-XX:+UseParallelGC -XX:-DontCompileHugeMethods",
            "spark.cores.max": str(count),
            "spark.default.parallelism": str(count),
            "spark.scheduler.minRegisteredResourcesRatio": "1",
        }
