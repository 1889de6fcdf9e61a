"""Defines operators that run a hitparade command in a process of its own, which ends when the task does."""

import subprocess
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from airflow.sdk import BaseOperator, Context
from airflow.sdk.exceptions import AirflowFailException

from hitparade.config.airflow import SubmitSettings
from hitparade.core.errors import HitparadeError, InputError
from hitparade.runtime import supervisor
from hitparade.runtime.spark.submit import submit_command, submit_environment

_HITPARADE = (sys.executable, "-P", "-m", "hitparade")
_ERROR = "error: "
_BLOCKED = "A quality gate blocked"


class CommandOperator(BaseOperator):
    """No argument is a template, and no shell reads them."""

    def __init__(self, *, source: str, words: Sequence[str], **options: Any) -> None:
        super().__init__(**options)
        self.source = source
        self.words = tuple(words)
        self._process: subprocess.Popen[str] | None = None

    def execute(self, context: Context) -> None:
        self._run([*_HITPARADE, *self.words])

    def on_kill(self) -> None:
        if self._process:
            supervisor.stop(self._process)

    def _run(self, command: Sequence[str], environment: Mapping[str, str] | None = None) -> None:
        reason = None
        # One stream for both: spark-submit sends its job's errors to standard output, and logs after them.
        with supervisor.start(
            [*command, f"--config={self.source}"],
            env=environment,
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
        spark: Mapping[str, str],
        submit: SubmitSettings | None,
        flags: Sequence[str] = (),
        at_interval_end: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.job = job
        self.spark = spark
        self.submit = submit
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
        if self.submit:
            command = submit_command(self.submit, self.spark, self.job)
            self._run([*command, *words], submit_environment(self.submit))
        else:
            self._run([*_HITPARADE, "batch", self.job, *words])
