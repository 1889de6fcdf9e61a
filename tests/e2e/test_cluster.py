"""The built wheel on a standalone Spark cluster of two workers, with a Redis Cluster and the lake on S3.

Neither worker can see the other's scratch folders, or the driver's.
"""

import json
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

import pytest

from hitparade.core.errors import HitparadeError
from hitparade.core.home import Home
from hitparade.devstack import servers
from hitparade.lake.tables import Lake
from hitparade.runtime import supervisor
from hitparade.runtime.downloads.jars import class_path, s3_connector, spark_connectors
from support import twin
from support.faults.mortal import kill_tree
from support.faults.pipeline import start_kafka
from support.redis_servers import redis_cluster
from support.s3 import s3_bucket
from support.site import Site, iso, wait_for
from support.spark_cluster import SETTINGS, SPARK_HOME, spark_cluster, spark_environment

pytestmark = pytest.mark.release

ROOT = Path(__file__).parents[2]
UV = Path(sys.executable).with_name("uv")
CHARTS = ("sales", "peak")
DEFINITION = twin.deployment_of(*CHARTS) + "stream: {shards: 2}\n"


class Cluster:
    def __init__(self, site, master, executors, cleanup):
        self.site = site
        self._master = master
        self.executors = executors
        self._cleanup = cleanup
        folder = site.folder
        subprocess.run(
            [UV, "build", "--quiet", "--python", sys.executable, "-o", folder], cwd=ROOT, check=True
        )
        (wheel,) = folder.glob("*.whl")
        install = [
            UV,
            "pip",
            "install",
            "--quiet",
            "--python",
            sys.executable,
            "--no-deps",
            "--target",
            "lib",
        ]
        subprocess.run([*install, wheel], cwd=folder, check=True)
        self._zip = shutil.copy(wheel, folder / "hitparade.zip")

    def submit(self, job, *words):
        """Returns the process, and a function that gives what it has said."""
        folder = self.site.folder
        log = self.site.folder / f"{job}.log"
        command = [SPARK_HOME / "bin" / "spark-submit", "--master", self._master, "--py-files", self._zip]
        settings = SETTINGS | {"spark.sql.codegen.wholeStage": "false", "spark.log.level": "ERROR"}
        settings["spark.local.dir"] = str(folder)
        command += [word for name, value in settings.items() for word in ("--conf", f"{name}={value}")]
        command += [folder / "lib" / "hitparade" / "jobs" / f"{job}.py", *words, "-c", self.site.config]
        variables = spark_environment() | {
            "PYTHONPATH": str(folder / "lib"),
            "PYSPARK_PYTHON": sys.executable,
            "TMPDIR": str(folder),
        }
        with log.open("w") as output:
            started = supervisor.start(command, env=variables, cwd=folder, stdout=output, stderr=output)
            return self._cleanup.enter_context(started), log.read_text

    def kill_executors(self):
        """Both, since either may be the one that holds pinned rows."""
        executors = self.executors()
        assert len(executors) == 2
        for executor in executors:
            kill_tree(executor.pid)


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    monkeypatch.setenv("SPARK_DIST_CLASSPATH", class_path([*spark_connectors(), *s3_connector()]))
    with ExitStack() as cleanup:
        monkeypatch.setenv(
            "HITPARADE_LAKE", f"{cleanup.enter_context(s3_bucket(tmp_path, monkeypatch))}/lake"
        )
        monkeypatch.setenv("HITPARADE_REDIS_URL", cleanup.enter_context(redis_cluster(tmp_path))[0].url)
        site = Site("shop", tmp_path, Home.from_environment(), DEFINITION)
        cleanup.callback(servers.stop, site.home, "kafka")
        start_kafka(site)
        yield Cluster(
            site, *cleanup.enter_context(spark_cluster(tmp_path, workers=2, cores=1, apart=True)), cleanup
        )


def test_the_boards_equal_the_local_ones_also_when_executors_are_killed(cluster, tmp_path):
    site = cluster.site
    delivered = []
    (_, first), (_, second), (end, third) = twin.deliveries(seed=1, rounds=3)

    def await_boards(events, process, said):
        site.send(events)
        delivered.extend(events)

        def are_right():
            assert process.poll() is None, said()[-5000:]
            time.sleep(1)
            with suppress(AssertionError):
                twin.assert_matches(site.published(), delivered, end, CHARTS)
                return site.attempt("export").status == 0

        wait_for(are_right, "the live boards", seconds=600)

    stream, said = cluster.submit("stream", "--as-of", iso(end))
    await_boards(first + second, stream, said)
    assert site.home.checkpoint(site.name).exists()
    for executor in cluster.executors():
        assert not Path(f"/proc/{executor.pid}/root{site.home.folder}").exists()
    cluster.kill_executors()
    await_boards(third, stream, said)
    assert "an executor was lost" in said()
    supervisor.stop(stream)
    stream.wait()
    print("The stream has outlived its executors.", flush=True)

    hourly, said = cluster.submit("hourly", "--as-of", iso(end + 1))
    lake = site.lake
    wait_for(lambda: lake.open("standings").version() or hourly.poll() is not None, "the standings")
    cluster.kill_executors()
    assert (hourly.wait(), "an executor was lost" in said()) == (0, True), said()[-5000:]
    twin.assert_matches(site.published(), delivered, end + 1, CHARTS)
    print("So has the hourly job.", flush=True)

    nightly, said = cluster.submit("nightly", "--as-of", iso(end + 3600))
    assert (nightly.wait(), "no drift" in said()) == (0, True), said()[-5000:]
    twin.assert_matches(exact := site.published(), delivered, end + 3600, CHARTS)
    assert exact == site.rank(delivered, end + 3600)
    assert len(site.rows("events")) == len(delivered)
    assert (
        json.loads(site.run("status", "--format", "json").out)["tables"]["events"]
        == "s3a://charts/lake/shop/events"
    )
    assert site.top("sales", "all", "shelf=A", "--at", iso(end + 1))["top"]

    elsewhere = replace(site.home, own_work=str(tmp_path / "elsewhere"))
    with pytest.raises(HitparadeError, match="Set HITPARADE_WORK"):
        Lake(elsewhere.tables(site.name), site.deployment)
