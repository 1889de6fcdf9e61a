"""The built wheel on three machines that share no folder: a driver, and the two workers of a Spark cluster.

The lake is on S3, Kafka has three brokers, and Redis is a Cluster with replicas. Run as a script, this file
fetches and builds all that the test needs, since the test has no network but its own.
"""

import json
import shutil
import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import pytest
from kafka import KafkaAdminClient

from hitparade.client import Client
from hitparade.core.errors import HitparadeError
from hitparade.core.home import Home
from hitparade.lake.loose_files import list_files
from hitparade.lake.read_only import ReadOnlyLake
from hitparade.runtime import supervisor
from hitparade.runtime.downloads.jars import class_path, s3_connector, spark_connectors
from support.faults.mortal import kill_tree
from support.kafka_cluster import kafka_cluster
from support.network import HUB, machines
from support.redis_servers import redis_cluster
from support.s3 import s3_bucket, weed
from support.site import NOON, Site, iso, wait_for
from support.spark_cluster import SETTINGS, SPARK_HOME, executors_of, spark_cluster, spark_environment

pytestmark = pytest.mark.release

ROOT = Path(__file__).parents[2]
BUILT = ROOT / "build" / "cluster"
DEFINITION = """
fields: {amount: integer}
windows: {all: {all_time: true}}
charts:
  sales: {sum: amount, limits: [{per: [user_id, item_id], every: 24h, events: 2}]}
  best: {max: amount, every_item: true}
stream: {shards: 2}
gates: {min_events: 1}
"""


def events(first, count):
    """Users buy one item more often than the limit lets count, and every third event comes twice."""
    made = [
        {
            "event_id": f"e{n}",
            "user_id": f"user{n % 3}",
            "item_id": f"item{n % 7}",
            "amount": n,
            "ts": NOON - 900 + n,
        }
        for n in range(first, first + count)
    ]
    return made + made[::3]


def expected(delivered):
    sales, best, seen = Counter(), Counter(), Counter()
    for event in sorted({each["event_id"]: each for each in delivered}.values(), key=lambda each: each["ts"]):
        item = event["item_id"]
        seen[event["user_id"], item] += 1
        sales[item] += event["amount"] * (seen[event["user_id"], item] <= 2)
        best[item] = max(best[item], event["amount"])
    return {"sales": dict(sales), "best": dict(best), "leaderboard": dict(best)}


class Cluster:
    def __init__(self, folder, monkeypatch, cleanup):
        enter = cleanup.enter_context
        self._enter = enter
        self.driver, *self.machines = enter(machines(folder, 3))
        monkeypatch.setenv("SPARK_DIST_CLASSPATH", class_path([*spark_connectors(), *s3_connector()]))
        monkeypatch.setenv("HITPARADE_LAKE", f"{enter(s3_bucket(folder, monkeypatch, HUB))}/lake")
        self.redis = enter(redis_cluster(folder, host=HUB, has_replicas=True))
        monkeypatch.setenv("HITPARADE_REDIS_URL", f"{self.redis[0].url},{HUB}:{self.redis[1].port}")
        servers, self.brokers = enter(kafka_cluster(folder, HUB))
        monkeypatch.setenv("HITPARADE_KAFKA", servers)
        self.site = Site("shop", folder, Home.from_environment(), DEFINITION)
        with monkeypatch.context() as patch:  # The workers get their keys from the driver.
            for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
                patch.delenv(name)
            self._master, self.workers = enter(spark_cluster(folder, 1, HUB, self.machines))
        wait_for(self._has_topics, "Kafka")
        self.to_driver(self.site.config)

    def to_driver(self, file):
        shutil.copy(file, self.driver.path(file))
        return file

    def submit(self, job, *words):
        """Returns the process, and a function that gives what it has said."""
        log = self.site.folder / f"{job}.log"
        command = [
            SPARK_HOME / "bin" / "spark-submit",
            "--master",
            self._master,
            "--py-files",
            BUILT / "hitparade.zip",
        ]
        settings = SETTINGS | {"spark.sql.codegen.wholeStage": "false", "spark.log.level": "ERROR"}
        settings |= {"spark.local.dir": self.site.folder, "spark.driver.host": self.driver.address}
        command += [word for name, value in settings.items() for word in ("--conf", f"{name}={value}")]
        command += [BUILT / "lib" / "hitparade" / "jobs" / f"{job}.py", *words, "-c", self.site.config]
        variables = spark_environment() | {"PYTHONPATH": str(BUILT / "lib"), "PYSPARK_PYTHON": sys.executable}
        with log.open("w") as output:
            started = supervisor.start(
                self.driver.command(*command), env=variables, stdout=output, stderr=output
            )
            return self._enter(started), log.read_text

    def run(self, job, *words):
        process, said = self.submit(job, *words)
        assert process.wait() == 0, said()[-5000:]
        return said()

    def boards(self):
        site = self.site
        with suppress(AssertionError, HitparadeError), Client(site.name, site.home.redis_url) as client:
            players = {each.item_id: each.score for each in client.leaders("best", "all").top}
            return {"sales": site.scores(), "best": site.scores(chart="best"), "leaderboard": players}

    def _has_topics(self):
        with suppress(HitparadeError):
            self.site.broker.ensure_topics()
            return self.site.broker.partitions()


def test_boards_stay_right_through_the_loss_of_a_broker_a_redis_primary_and_a_worker(tmp_path, monkeypatch):
    began = time.monotonic()

    def tell(news):
        print(f"{time.monotonic() - began:4.0f} s  {news}", flush=True)

    def await_boards(arrived, news):
        def are_right():
            assert stream.poll() is None, said()[-5000:]
            time.sleep(2)
            return cluster.boards() == expected(delivered)

        wait_for(lambda: site.attempt("send", site.file(arrived)).status == 0, "Kafka", 120)
        delivered.extend(arrived)
        wait_for(are_right, news, seconds=600)
        tell(news)

    with ExitStack() as cleanup:
        cluster = Cluster(tmp_path, monkeypatch, cleanup)
        site = cluster.site
        delivered = events(1, 20)
        cluster.run("load", cluster.to_driver(site.file(delivered)))
        tell("A file that only the driver has is loaded.")

        hourly, said = cluster.submit("hourly", "--as-of", iso(NOON))
        lake = site.lake
        wait_for(lambda: lake.open("standings").version() or hourly.poll() is not None, "the standings")
        for worker in cluster.workers:  # Either may be the one that holds pinned rows.
            kill_tree(*(each.pid for each in executors_of(worker)))
        assert (hourly.wait(), "an executor was lost" in said()) == (0, True), said()[-5000:]
        assert cluster.boards() == expected(delivered)
        assert "data_docs/2025-01-01T120000Z/index.html" in {file.name for file in list_files(lake.folder)}
        tell("The hourly job has outlived its executors.")

        stream, said = cluster.submit("stream")
        await_boards(events(21, 15), "The stream is live.")
        cluster.brokers[0].kill()
        await_boards(events(36, 10), "It has outlived a broker.")
        cluster.redis[0].stop()
        await_boards(events(46, 10), "It has outlived a Redis primary.")
        cluster.machines[0].vanish(cluster.workers[0].pid)
        await_boards(events(56, 10), "It has outlived a worker.")
        assert "an executor was lost" in said()
        supervisor.stop(stream)
        stream.wait()

        cluster.run("erase", "--user", "user1")
        delivered = [event for event in delivered if event["user_id"] != "user1"]
        assert cluster.boards() == expected(delivered)
        tell("A user is erased.")
        assert "no drift" in cluster.run("nightly")
        assert cluster.boards() == expected(delivered)
        tell("The audit finds no drift.")

        stored = ReadOnlyLake(lake.folder, site.deployment).rows("events")
        assert sorted(row["event_id"] for row in stored) == sorted(event["event_id"] for event in delivered)
        assert [file for file in list_files(lake.folder) if "staging" in file.name] == []
        problems = json.loads(site.run("status", "--format", "json").out)["problems"]
        # The stream was ended above, which shows once its last tick is old enough.
        assert [each for each in problems if not each.startswith("the stream has stopped")] == []
        with closing(KafkaAdminClient(bootstrap_servers=site.home.kafka.split(",")[1:])) as admin:
            (position,) = admin.list_group_offsets("hitparade.shop").values()
        assert sum(each.offset for each in position.values()) == sum(
            p.end_offset for p in site.broker.partitions()
        )


if __name__ == "__main__":
    weed()
    s3_connector()
    shutil.rmtree(BUILT, ignore_errors=True)
    uv = [Path(sys.executable).with_name("uv"), "--quiet"]
    subprocess.run([*uv, "build", "--python", sys.executable, "-o", BUILT], cwd=ROOT, check=True)
    (wheel,) = BUILT.glob("*.whl")
    install = [
        *uv,
        "pip",
        "install",
        "--python",
        sys.executable,
        "--no-deps",
        "--target",
        BUILT / "lib",
        wheel,
    ]
    subprocess.run(install, check=True)
    shutil.copy(wheel, BUILT / "hitparade.zip")
