import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from typing import NamedTuple

import pytest

from support.dag_folder import DAGS, airflow_environment
from support.site import iso


class DagRun(NamedTuple):
    state: str
    tasks: dict[str, tuple[str, int]]
    """The state of each, and how many tries it took."""
    assets: set[str]
    log: str


def _airflow(environment, *words):
    command = [sys.executable, "-P", "-m", "airflow", *words]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.run(command, env=environment, text=True, check=False, **streams)


@pytest.fixture(scope="session")
def airflow_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("airflow")
    result = _airflow(airflow_environment(DAGS, folder), "db", "migrate")
    assert result.returncode == 0, result.stdout[-3000:]
    return folder


@pytest.fixture
def run_dag(airflow_folder, tmp_path, monkeypatch):
    """Runs a DAG of `dags/` with `airflow dags test`, for the last interval that has ended at `time`."""
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)  # for a test's own callback

    def run(site, kind, time, **params):
        dag_id = f"hitparade_{site.name}_{kind}"
        environment = airflow_environment(DAGS, airflow_folder, site.config)
        log = _airflow(environment, "dags", "test", dag_id, iso(time), "--conf", json.dumps(params)).stdout
        print(log)  # shown if the test fails
        with closing(sqlite3.connect(airflow_folder / "airflow.db")) as database:
            run_id, state = database.execute(
                "SELECT run_id, state FROM dag_run WHERE dag_id = ? ORDER BY id DESC", [dag_id]
            ).fetchone()
            tasks = database.execute(
                "SELECT task_id, state, try_number FROM task_instance WHERE dag_id = ? AND run_id = ?",
                [dag_id, run_id],
            )
            assets = database.execute(
                "SELECT name FROM asset JOIN asset_event ON asset.id = asset_id "
                "WHERE source_dag_id = ? AND source_run_id = ?",
                [dag_id, run_id],
            )
            tables = {name.removeprefix(f"hitparade.{site.name}.") for (name,) in assets}
            return DagRun(state, {task: tuple(rest) for task, *rest in tasks}, tables, log)

    return run
