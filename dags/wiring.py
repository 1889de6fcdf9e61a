"""Builds the three DAGs of a deployment. They only say which command runs when."""

import os
import shlex
from datetime import timedelta
from pathlib import Path
from string import Template
from typing import Any

import pendulum
from airflow.sdk import DAG, Asset, Param

from hitparade.config.loader import load_deployment
from hitparade.config.model import Deployment
from hitparade.core.errors import InputError
from hitparade.dags.airflow_names import CronDataIntervalTimetable
from hitparade.dags.alerts import failure_callbacks
from hitparade.dags.tasks import BatchOperator, CommandOperator

_RUNBOOKS = Path(__file__).parent / "runbooks"
_PARAMS = {
    "force": "Publish even if a quality gate would block the run",
    "full": "Recount every day, however large the log",
}


def airflow_dags(deployment: str | os.PathLike[str]) -> list[DAG]:
    """Adds the hourly, nightly and watchdog DAGs of a deployment file or preset to the calling DAG file.

    Airflow skips a file that lacks the words "airflow" and "dag". This function's name supplies both.
    """
    source = os.fspath(deployment)
    dags = build_dags(load_deployment(source), source)
    for dag in dags:
        with dag:  # This registers it with the file that Airflow is parsing.
            pass
    return dags


def build_dags(deployment: Deployment, source: str) -> list[DAG]:
    submit = deployment.airflow.spark_submit
    if submit and deployment.spark.get("spark.master", submit.master) != submit.master:
        raise InputError(f"{source}: spark.master would override airflow.spark_submit.master; remove one")
    source = str(Path(source).absolute()) if Path(source).is_file() else source
    return [build(deployment, source) for build in (_hourly, _nightly, _watchdog)]


def _hourly(deployment: Deployment, source: str) -> DAG:
    dag = _dag(deployment, source, "hourly", "0 * * * *", ("force",), catchup=deployment.airflow.catchup)
    # One task, since the steps share a lock, a position in the log and a Spark session.
    _batch(
        dag,
        deployment,
        task_id="exact_boards",
        source=source,
        job="hourly",
        words=(),
        flags=("force",),
        at_interval_end=True,
        outlets=_assets(deployment, "snapshots", "reconciliations"),
    )
    return dag


def _nightly(deployment: Deployment, source: str) -> DAG:
    at = deployment.airflow.nightly_at
    dag = _dag(deployment, source, "nightly", f"{at.minute} {at.hour} * * *", ("force", "full"))
    audit = _batch(
        dag,
        deployment,
        task_id="audit",
        source=source,
        job="nightly",
        words=("--only", "audit", "--at-last-run"),
        flags=("force", "full"),
        outlets=_assets(deployment, "totals", "snapshots", "reconciliations"),
    )
    audit >> _batch(
        dag, deployment, task_id="upkeep", source=source, job="nightly", words=("--only", "upkeep")
    )
    return dag


def _watchdog(deployment: Deployment, source: str) -> DAG:
    dag = _dag(deployment, source, "watchdog", "*/5 * * * *", ())
    # One retry lets a blip pass. More would hold back the alert.
    retries = min(1, deployment.airflow.retries)
    CommandOperator(
        dag=dag,
        task_id="check",
        source=source,
        settings=deployment.airflow,
        words=("status", "--check"),
        retries=retries,
    )
    return dag


def _dag(
    deployment: Deployment, source: str, kind: str, cron: str, params: tuple[str, ...], catchup: bool = False
) -> DAG:
    settings = deployment.airflow
    dag_id = f"hitparade_{deployment.name}_{kind}"
    runbook = Template((_RUNBOOKS / f"{kind}.md").read_text(encoding="utf-8"))
    return DAG(
        dag_id,
        # A bare cron string would give every run an empty interval.
        schedule=CronDataIntervalTimetable(cron, deployment.timezone),
        start_date=settings.start and pendulum.instance(settings.start, tz=deployment.timezone),
        catchup=catchup,
        max_active_runs=1,
        params={name: Param(False, type="boolean", description=_PARAMS[name]) for name in params},
        tags={"hitparade", deployment.name},
        doc_md=runbook.substitute(name=deployment.name, dag_id=dag_id, config=shlex.quote(source)),
        default_args={
            "owner": settings.owner,
            "retries": settings.retries,
            "retry_delay": timedelta(microseconds=settings.retry_delay),
            "execution_timeout": timedelta(microseconds=settings.timeouts[kind]),
            "on_failure_callback": failure_callbacks(settings),
            **({"queue": settings.queue} if settings.queue else {}),
        },
    )


def _batch(dag: DAG, deployment: Deployment, **options: Any) -> BatchOperator:
    # A backfill has its own limit on runs. Its jobs would each start a JVM, only to wait for the lock.
    settings = deployment.airflow
    return BatchOperator(dag=dag, settings=settings, pool=settings.pool, max_active_tis_per_dag=1, **options)


def _assets(deployment: Deployment, *tables: str) -> list[Asset]:
    """The assets have no URI, so that a downstream DAG can refer to one by its name alone."""
    return [Asset(f"hitparade.{deployment.name}.{table}") for table in tables]
