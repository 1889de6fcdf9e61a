"""Parses a folder of DAG files as Airflow does. In a process of its own, which Airflow reconfigures."""

import json
import os
import subprocess
import sys
from datetime import UTC
from pathlib import Path

import pendulum

import hitparade

DAGS = Path(hitparade.__file__).parent / "dags"

_SUMMER_NOON = pendulum.datetime(2025, 6, 10, 12, 10)


def airflow_environment(folder, home, *deployments):
    kept = {name: value for name, value in os.environ.items() if not name.startswith("AIRFLOW_")}
    return kept | {
        "AIRFLOW_HOME": str(home),
        "AIRFLOW__CORE__DAGS_FOLDER": str(folder),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
        "AIRFLOW__CORE__HOSTNAME_CALLABLE": "socket.gethostname",
        "AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": "300",
        "HITPARADE_DEPLOYMENTS": os.pathsep.join(map(str, deployments)),
    }


def parse_dags(folder, scratch, *deployments):
    answer = scratch / "parsed.json"
    result = subprocess.run(
        [sys.executable, "-P", __file__, folder, answer],
        env=airflow_environment(folder, scratch / "airflow-home", *deployments),
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 0, (result.stdout + result.stderr)[-3000:]
    return json.loads(answer.read_text())


def _parse(folder):
    from airflow.dag_processing.dagbag import DagBag

    effects = []
    watched = ("socket.connect", "socket.getaddrinfo", "subprocess.Popen")
    sys.addaudithook(lambda event, details: event in watched and effects.append(f"{event} {details}"))
    bag = DagBag(folder)
    return {
        "effects": list(effects),
        "modules": sorted({name.partition(".")[0] for name in sys.modules}),
        "package": str(Path(hitparade.__file__).parent),
        "errors": {Path(file).name: error for file, error in bag.import_errors.items()},
        "dags": {dag_id: _describe(dag) for dag_id, dag in bag.dags.items()},
    }


def _describe(dag):
    from airflow.serialization.serialized_objects import DagSerialization

    stored = DagSerialization.deserialize_dag(DagSerialization.serialize_dag(dag))
    interval = stored.timetable.infer_manual_data_interval(run_after=_SUMMER_NOON)
    return {
        "file": Path(dag.fileloc).name,
        "interval": [interval.start.astimezone(UTC).isoformat(), interval.end.astimezone(UTC).isoformat()],
        "start": dag.start_date and dag.start_date.astimezone(UTC).isoformat(),
        "catchup": dag.catchup,
        "max_active_runs": dag.max_active_runs,
        "runbook": stored.doc_md,
        "tags": sorted(dag.tags),
        "params": dag.params.dump(),
        "tasks": {
            task.task_id: {
                "pool": task.pool,
                "queue": task.queue,
                "owner": task.owner,
                "retries": task.retries,
                "retry_delay": task.retry_delay.total_seconds(),
                "timeout": task.execution_timeout and task.execution_timeout.total_seconds(),
                "callbacks": [callback.__name__ for callback in task.on_failure_callback],
                "assets": [asset.name for asset in task.outlets],
                "after": sorted(task.upstream_task_ids),
            }
            for task in dag.tasks
        },
    }


if __name__ == "__main__":
    Path(sys.argv[2]).write_text(json.dumps(_parse(sys.argv[1])))
