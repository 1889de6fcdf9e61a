"""Defines what happens when a task has failed for good."""

import logging
from collections.abc import Callable
from importlib import import_module

from airflow.sdk import Context

from hitparade.config.airflow import AirflowSettings, Callback
from hitparade.core.errors import InputError

_log = logging.getLogger("airflow.task")


def failure_callbacks(settings: AirflowSettings) -> list[Callable[[Context], None]]:
    return [log_failure, _resolve(settings.on_failure)] if settings.on_failure else [log_failure]


def log_failure(context: Context) -> None:
    """Logs one line of a fixed shape, for alerts that watch logs."""
    task = context["ti"]
    reason = context.get("exception") or "its process was lost"
    _log.error("hitparade task failed: %s.%s, run %s: %s", task.dag_id, task.task_id, task.run_id, reason)


def _resolve(callback: Callback) -> Callable[[Context], None]:
    """Imports the callback while the DAG is parsed, so that a wrong name shows before the first failure."""
    try:
        function: Callable[[Context], None] = getattr(import_module(callback.module), callback.function)
    except Exception as error:  # The user's module may raise anything.
        raise InputError(f"{callback.location}: cannot load it: {error}") from None
    if not callable(function):
        raise InputError(f"{callback.location}: '{callback.function}' is not a function")
    return function
