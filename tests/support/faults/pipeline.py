"""Real processes under traffic, restarted as an operator would, and the checks of what they did."""

import json
import os
import re
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from decimal import Decimal
from functools import cache
from itertools import count
from pathlib import Path

import psutil
from redis import RedisError

from hitparade.core.errors import HitparadeError
from hitparade.core.home import Home
from hitparade.devstack import servers
from hitparade.devstack.startup import await_servers, start_servers
from hitparade.serving.keys import Keys
from support import twin
from support.faults.mortal import kill_tree
from support.faults.traffic import Reader, Traffic
from support.redis_servers import RedisServer
from support.site import Site, wait_for

CHARTS = ("share", "best")
BOARDS = [
    ("share", "all"),
    ("share", "ring"),
    *(("best", w, s) for w in ("all", "day") for s in ("all", "de")),
]
QUICK_SPARK = {
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
    "spark.sql.shuffle.partitions": "1",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
}
_SETTINGS = f"""
columns: {{points: score}}
stream: {{shards: 2}}
gates: off
kafka: {{partitions: 2}}
spark: {json.dumps(QUICK_SPARK)}
"""
_numbers = count(1)


class Job:
    def __init__(self, site, *words, config=None, **variables):
        self._log, self._order = (
            site.folder / f"{words[0]}-{next(_numbers)}.{end}" for end in ("log", "die")
        )
        path = os.pathsep.join(filter(None, [str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH")]))
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "support.faults.mortal", *words, "-c", config or site.config],
                env=os.environ | {"DIE_AT": str(self._order), "PYTHONPATH": path} | variables,
                stderr=log,
            )

    @property
    def said(self):
        return self._log.read_text()

    @property
    def is_running(self):
        return self.process.poll() is None

    def ended(self):
        wait_for(lambda: not self.is_running, f"the end of {self._log}")
        assert "Traceback" not in self.said, self.said
        return self.process.returncode

    def die_at(self, step):
        self._order.write_text(step)
        assert self.ended() == -9, self.said

    def lose_task_at(self, step):
        self._order.write_text(step)
        wait_for(lambda: not (self._order.exists() and self.is_running), "the task to die")

    def python_processes(self, module):
        """Of its executor. A shard outlives the worker that started it, but stays in the JVM's session."""
        (jvm,) = psutil.Process(self.process.pid).children()
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error, ProcessLookupError):
                found += [process] * (os.getsid(process.pid) == jvm.pid and module in process.cmdline())
        return found

    @contextmanager
    def suspended(self):
        members = [process := psutil.Process(self.process.pid), *process.children()]
        for member in members:
            member.suspend()
        try:
            yield
        finally:
            for member in members:
                member.resume()

    def kill(self):
        if self.is_running:
            kill_tree(self.process.pid)
        self.process.wait()


class Pipeline:
    def __init__(self, site, redis, traffic, reader, cleanup):
        self.site = site
        self.redis = redis
        self.traffic = traffic
        self.reader = reader
        self.cleanup = cleanup
        self.lake, self.poisons, self.stream = site.lake, 0, self.start("stream")

    def start(self, *words, **settings):
        self.cleanup.callback((job := Job(self.site, *words, **settings)).kill)
        return job

    def logged(self):
        return self.lake.query("events", "SELECT event_id, log_position FROM events")

    def settle(self):
        """Until the stream has logged all that is acknowledged by now, and published a board of that."""
        wanted = set(self.traffic.acknowledged)
        position = None

        def has_published():
            nonlocal position
            assert self.stream.is_running, self.stream.said
            time.sleep(0.3)
            if not re.search(r"boards?, ", self.stream.said):  # the boards may be an earlier stream's
                return False
            rows = self.logged() if position is None else []
            if position is None and wanted <= {row["event_id"] for row in rows}:
                position = max((row["log_position"] for row in rows), default=0)
            with suppress(RedisError):
                version = self.site.redis.hget(Keys(self.site.name).manifest, "version")
                return version and position is not None and int(version.split("-")[2]) >= position

        wait_for(has_published, "the stream to catch up")

    def check(self):
        """Returns the number of boards that the reader saw."""
        made = self.traffic.made
        rows = self.logged()
        places = self.lake.query("events", "SELECT DISTINCT event_id, log_source, log_offset FROM events")
        assert len(places) == len(rows), "a message was logged twice"
        assert self.traffic.acknowledged.keys() <= {row["event_id"] for row in rows}
        assert len(self.lake.rows("quarantine")) == self.poisons
        assert self.reader.setbacks == []

        @cache
        def expected(position, as_of):
            return twin.boards(
                [made[r["event_id"]] for r in rows if r["log_position"] <= position], as_of, CHARTS
            )

        for board, version, as_of, top in self.reader.seen:
            entries = [(rank, item, Decimal(score)) for rank, item, score in json.loads(top)]
            right = expected(int(version.split("-")[2]), as_of).get(board, [])
            assert entries == [(rank, *entry) for rank, entry in enumerate(right, start=1)], (board, version)
        assert {board for board, *_ in self.reader.seen} == set(BOARDS)
        as_of = self.site.top("share", "all")["as_of"]
        twin.assert_matches(self.site.published(), [made[row["event_id"]] for row in rows], as_of, CHARTS)
        return len(self.reader.seen)

    def finish(self):
        """Stops the traffic, then the stream once it has all of it."""
        with self.traffic.pause:
            self.settle()
            self.stream.process.terminate()
            assert self.stream.ended() == 0, self.stream.said
            with self.reader.pause:
                return self.check()


@contextmanager
def running_pipeline(folder, monkeypatch, seed, lake=None):
    with ExitStack() as cleanup:
        redis = cleanup.enter_context(RedisServer(folder))
        monkeypatch.setenv("HITPARADE_REDIS_URL", redis.url)
        monkeypatch.setenv("HITPARADE_LAKE", str(lake or folder / "lake"))
        site = Site("faults", folder, Home.from_environment(), twin.deployment_of(*CHARTS) + _SETTINGS)
        cleanup.callback(servers.stop, site.home, "kafka")
        start_kafka(site)
        traffic, reader = (
            cleanup.enter_context(each) for each in (Traffic(site, seed), Reader(site, BOARDS))
        )
        pipeline = Pipeline(site, redis, traffic, reader, cleanup)
        pipeline.settle()
        yield pipeline


def start_kafka(site):
    def has_leaders():
        with suppress(HitparadeError):
            return site.broker.partitions()

    start_servers(site.home)
    await_servers(site.home, site.deployment)
    wait_for(has_leaders, "Kafka")
