"""`hitparade airflow` from start to Ctrl-C. No assertion depends on the hour, which may turn meanwhile."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

import psutil
import pytest

from hitparade.devstack import airflow_home
from support.processes import has_ended, listening
from support.site import NOON, SHOP, iso, sale

pytestmark = pytest.mark.release

HOUR = 3600
DOWNSTREAM = """
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, Asset

with DAG("report", schedule=[Asset("hitparade.NAME.snapshots")], is_paused_upon_creation=False):
    EmptyOperator(task_id="write")
"""


class Scheduler:
    def __init__(self, process, shown):
        self.process = process
        self.shown = shown
        self._token = ""
        login = {"username": shown["User"], "password": shown["Password"]}
        self._token = self.ask("/auth/token", login)["access_token"]

    def ask(self, path, body=None):
        headers = {"Content-Type": "application/json", "Authorization": f"Bearer {self._token}"}
        request = Request(self.shown["Airflow"] + path, body and json.dumps(body).encode(), headers)
        with build_opener(ProxyHandler({})).open(request, timeout=120) as response:
            return json.load(response)

    def command(self, *words):
        environment = airflow_home.environment(Path(self.shown["AIRFLOW_HOME"]))
        command = [sys.executable, "-P", "-m", "airflow", *words]
        result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        assert result.returncode == 0, (result.stdout + result.stderr)[-3000:]

    def until(self, condition, what):
        """The deadline only keeps a broken test from hanging."""
        deadline = time.monotonic() + 1200
        while not (result := condition()):
            assert self.process.poll() is None
            assert time.monotonic() < deadline, f"gave up waiting for {what}"
            time.sleep(2)
        return result

    def successes(self, dag_id, kind, count):
        def ended():
            runs = self.ask(f"/api/v2/dags/{dag_id}/dagRuns?run_type={kind}")["dag_runs"]
            assert "failed" not in [run["state"] for run in runs], self._task_logs()
            runs = [run for run in runs if run["state"] == "success"]
            return runs if len(runs) >= count else None

        return self.until(ended, f"{count} {kind} runs of {dag_id}")

    def tree(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def has_spark(self):
        with suppress(psutil.NoSuchProcess):
            return "java" in [process.name() for process in self.tree()]

    def _task_logs(self):
        logs = Path(self.shown["AIRFLOW_HOME"]).glob("logs/dag_id=*/**/*.log")
        return "\n".join(log.read_text()[-3000:] for log in logs)


@pytest.fixture
def scheduler(site):
    site.define(SHOP + "airflow: {retry_delay: 5s}")
    folder = site.home.folder / "airflow" / site.name
    (folder / "dags").mkdir(parents=True)
    (folder / "dags" / "report.py").write_text(DOWNSTREAM.replace("NAME", site.name))
    (folder / "airflow.cfg").write_text("[core]\ndags_are_paused_at_creation = True\n")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "hitparade", "airflow", "--port", str(port), "-c", site.config]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True) as process:
        try:
            site.load([sale(n, "abc"[n], n + 1, NOON + n * HOUR + 60) for n in range(3)])
            lines = [process.stdout.readline().strip() for _ in range(5)]
            assert all(lines), "it did not start"
            yield Scheduler(process, dict(line.split(None, 1) for line in lines))
        finally:
            process.terminate()


def interval_ends(runs):
    return sorted(datetime.fromisoformat(run["data_interval_end"]).timestamp() for run in runs)


def board(site, as_of):
    rows = [r for r in site.rows("snapshots") if r["as_of"].timestamp() == as_of and r["window"] == "all"]
    return [(row["item_id"], row["score"]) for row in sorted(rows, key=lambda row: row["rank"])]


def test_a_scheduler_runs_the_last_hour_and_a_backfill_and_stops_on_ctrl_c(site, scheduler):
    hourly = f"hitparade_{site.name}_hourly"
    whole = [("c", 3), ("b", 2), ("a", 1)]
    assert (
        scheduler.shown["DAGs"] == f"{hourly}, hitparade_{site.name}_nightly, hitparade_{site.name}_watchdog"
    )
    assert "is running" in site.attempt("airflow").err
    scheduler.until(lambda: scheduler.ask("/api/v2/dags?dag_id_pattern=report")["dags"], "the downstream DAG")

    scheduler.command("dags", "unpause", hourly)
    latest = interval_ends(scheduler.successes(hourly, "scheduled", 1))[0]
    assert (latest % HOUR, board(site, latest)) == (0, whole)
    scheduler.successes("report", "asset_triggered", 1)

    dates = ("--from-date", iso(NOON), "--to-date", iso(NOON + 2 * HOUR))
    scheduler.command("backfill", "create", "--dag-id", hourly, "--max-active-runs", "1", *dates)
    ends = interval_ends(scheduler.successes(hourly, "backfill", 3))
    assert ends == [NOON + HOUR, NOON + 2 * HOUR, NOON + 3 * HOUR]
    assert [board(site, end) for end in ends] == [whole[2:], whole[1:], whole]
    served = site.top("sales", "all")
    assert (served["layer"], served["as_of"] >= latest, site.scores()) == ("exact", True, dict(whole))
    events = scheduler.ask(f"/api/v2/assets/events?source_dag_id={hourly}")["asset_events"]
    assert {event["extra"]["as_of"] for event in events} >= {iso(end) for end in [*ends, latest]}

    scheduler.ask(f"/api/v2/dags/{hourly}/dagRuns", {"logical_date": None})
    scheduler.until(scheduler.has_spark, "a task to start Spark")
    tree = scheduler.tree()
    assert listening(tree) == {"127.0.0.1"}
    os.killpg(scheduler.process.pid, signal.SIGINT)
    assert scheduler.process.wait(300) == 0
    assert [process for process in tree if not has_ended(process)] == []
    assert site.scores() == dict(whole)  # Redis ran before, so it is left running
