"""Defines operators that run a hitparade command in a process of its own, which ends when the task does."""

import os
import subprocess
import sys
from collections.abc import Sequence
from typing import Any

from airflow.sdk import BaseOperator, Context

from hitparade.config.airflow import AirflowSettings
from hitparade.core.errors import HitparadeError, InputError
from hitparade.dags.airflow_names import AirflowFailException
from hitparade.dags.connections import connection_variables
from hitparade.runtime import supervisor

_ERROR = "error: "
_BLOCKED = "A quality gate blocked"


class CommandOperator(BaseOperator):
    """No argument is a template, and no shell reads them."""

    def __init__(
        self, *, source: str, settings: AirflowSettings, words: Sequence[str], **options: Any
    ) -> None:
        super().__init__(**options)
        self.source = source
        self.settings = settings
        self.words = tuple(words)
        self._process: subprocess.Popen[str] | None = None

    def execute(self, context: Context) -> None:
        self._run(self.words, context)

    def on_kill(self) -> None:
        if self._process:
            supervisor.stop(self._process)

    def _environment(self, context: Context) -> dict[str, str]:
        # The reason for a failure is read from plain text. Airflow's modules are not for another Python.
        own = ["HITPARADE_LOG_FORMAT", *(["PYTHONPATH", "PYTHONHOME"] if self.settings.program else [])]
        connected = connection_variables(
            self.settings.connections, lambda name: getattr(context["conn"], name)
        )
        variables = {**os.environ, **dict.fromkeys(own), **self.settings.env, **connected}
        return {name: value for name, value in variables.items() if value is not None}

    def _run(self, words: Sequence[str], context: Context) -> None:
        program = (
            [self.settings.program] if self.settings.program else [sys.executable, "-P", "-m", "hitparade"]
        )
        reason = None
        # One stream for both: spark-submit sends its job's errors to standard output, and logs after them.
        with supervisor.start(
            [*program, f"--config={self.source}", *words],
            env=self._environment(context),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        ) as process:
            self._process = process
            assert process.stdout
            for line in process.stdout:
                self.log.info("%s", line.rstrip())
                if line.startswith(_ERROR):
                    reason = line.removeprefix(_ERROR).strip()
            status = process.wait()
        if status == 0:
            return
        reason = reason or f"The job ended with status {status}: see the task's log"
        if status == InputError.exit_status or reason.startswith(_BLOCKED):
            raise AirflowFailException(reason)  # Another try would get the same answer.
        raise HitparadeError(reason)


class BatchOperator(CommandOperator):
    """Runs `hitparade batch JOB`, here or through spark-submit.

    `flags` are DAG params that become options.
    """

    def __init__(
        self,
        *,
        job: str,
        flags: Sequence[str] = (),
        at_interval_end: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.job = job
        self.flags = tuple(flags)
        self.at_interval_end = at_interval_end

    def execute(self, context: Context) -> None:
        words = [*self.words, *(f"--{flag}" for flag in self.flags if context["params"][flag] is True)]
        # A run that was triggered with no logical date has no interval, and is as of now.
        if self.at_interval_end and (end := context["dag_run"].data_interval_end):
            words += ["--as-of", end.isoformat()]
            for asset in self.outlets:
                context["outlet_events"][asset].extra = {"as_of": end.isoformat()}
        self.log.info("Running hitparade batch %s", " ".join([self.job, *words]))
        self._run(["submit" if self.settings.spark_submit else "batch", self.job, *words], context)
