"""The hourly DAG on a standalone Spark cluster of one worker."""

import json
import os
import re
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pyspark
import pytest

from hitparade.stack import tether
from hitparade.stack.programs import java_home
from support.site import NOON, SHOP, sale, wait_for

_QUICK_START = "-XX:TieredStopAtLevel=1"
_SPARK = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.extraJavaOptions": _QUICK_START,
    "spark.executor.extraJavaOptions": _QUICK_START,
    "spark.ui.enabled": "false",
    "spark.sql.shuffle.partitions": "2",
    "spark.databricks.delta.snapshotPartitions": "1",
}


@pytest.fixture
def master(tmp_path, monkeypatch):
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    home = Path(pyspark.__file__).parent
    environment = os.environ | {
        "JAVA_HOME": str(java_home()),
        "SPARK_HOME": str(home),
        "SPARK_DAEMON_JAVA_OPTS": f"{_QUICK_START} -Dspark.master.rest.enabled=false",
    }
    with ExitStack() as cleanup:

        def start(role, ready, *words):
            log = tmp_path / f"{role}.log"
            command = [home / "bin" / "spark-class", f"org.apache.spark.deploy.{role.lower()}.{role}"]
            command += ["--host", "127.0.0.1", "--port", "0", "--webui-port", "0", *words]
            output = {"stdout": cleanup.enter_context(log.open("w")), "stderr": subprocess.STDOUT}
            process = cleanup.enter_context(tether.start(command, env=environment, **output))
            wait_for(lambda: process.poll() is not None or re.search(ready, log.read_text()), role)
            assert process.poll() is None, log.read_text()
            return log.read_text()

        url = re.search(r"spark://127.0.0.1:\d+", start("Master", "elected leader"))[0]
        start("Worker", "Successfully registered", "--cores", "2", "--work-dir", tmp_path / "work", url)
        yield url


def test_the_hourly_dag_runs_on_a_cluster(site, master, run_dag):
    site.define(
        f"{SHOP}spark: {json.dumps(_SPARK)}\nairflow: {{retries: 0, spark_submit: {{master: '{master}'}}}}"
    )
    site.load([sale(1, "a", 1), sale(2, "b", 2), sale(3, "a", 5, NOON + 60)])
    run = run_dag(site, "hourly", NOON + 600)
    assert run[:3] == ("success", {"exact_boards": ("success", 1)}, {"snapshots", "reconciliations"})
    assert (site.scores(), site.top("sales", "all")["as_of"]) == ({"b": 2, "a": 1}, NOON)
    rows = {(r["as_of"].timestamp(), r["rank"], r["item_id"]) for r in site.rows("snapshots")}
    assert rows == {(NOON, 1, "b"), (NOON, 2, "a")}
    assert any("Finished task" in log.read_text() for log in site.folder.glob("work/app-*/*/stderr"))
