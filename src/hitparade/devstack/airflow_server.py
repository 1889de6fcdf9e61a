"""Runs the processes of a local Airflow. Its own `standalone` would serve logs on every interface."""

import json
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, Request, build_opener

from hitparade.core.errors import HitparadeError, InputError
from hitparade.core.home import LOOPBACK
from hitparade.devstack import airflow_home
from hitparade.runtime import supervisor

_USUAL_PORT = 8080
_START_WITHIN_S = 300
_ANSWER_WITHIN_S = 30


def choose_port(wanted: int | None) -> int:
    try:
        return _try_port(wanted or _USUAL_PORT)
    except OverflowError:
        raise InputError(f"--port: expected a number up to 65535, not {wanted}") from None
    except OSError:
        if wanted:
            raise InputError(f"--port: {wanted} is in use, or not allowed. Choose another.") from None
        return _try_port(0)


def _try_port(port: int) -> int:
    with socket.socket() as listener:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((LOOPBACK, port))
        return int(listener.getsockname()[1])


class LocalAirflow:
    """`cleanup` stops its processes, the last first: tasks report their end to the API server."""

    def __init__(self, folder: Path, port: int, cleanup: ExitStack) -> None:
        self.url = airflow_home.url(port)
        self._folder = folder
        self._cleanup = cleanup
        self._running: dict[str, subprocess.Popen[str]] = {}

    def start(self, report: Callable[[str], None]) -> list[str]:
        """Returns the ids of hitparade's DAGs, once the scheduler can run them."""
        began = datetime.now(UTC)
        report("preparing its database")
        if self._spawn("db", "migrate").wait():
            raise HitparadeError(f"Airflow could not prepare its database: see {self._log('db')}")
        report("starting its API server")
        self._running["api-server"] = self._spawn("api-server")
        login = {"username": airflow_home.USER, "password": airflow_home.password(self._folder)}
        token = self._wait_for(lambda: self._ask("/auth/token", body=login)["access_token"])
        report("loading the DAGs")
        self._running["dag-processor"] = self._spawn("dag-processor")
        self._running["scheduler"] = self._spawn("scheduler", "--skip-serve-logs")
        dag_ids: list[str] = self._wait_for(lambda: self._dags_parsed(began, token))
        self._wait_for(lambda: self._ask("/api/v2/monitor/health")["scheduler"]["status"] == "healthy")
        return dag_ids

    def require_running(self) -> None:
        for name, process in self._running.items():
            if process.poll() is not None:
                raise HitparadeError(f"Airflow's {name} has stopped: see {self._log(name)}")

    def _spawn(self, name: str, *arguments: str) -> "subprocess.Popen[str]":
        with self._log(name).open("w") as log:
            process = supervisor.start(
                [sys.executable, "-P", "-m", "airflow", name, *arguments],
                env=airflow_home.environment(self._folder),
                stdout=log,
                stderr=log,
                start_new_session=True,  # A terminal's Ctrl-C would stop them in no order.
            )
        self._cleanup.callback(process.wait)
        self._cleanup.callback(supervisor.stop, process)
        return process

    def _log(self, name: str) -> Path:
        return self._folder / f"{name}.log"

    def _dags_parsed(self, since: datetime, token: str) -> list[str]:
        """The database also holds what an earlier start found."""
        for error in self._ask("/api/v2/importErrors", token)["import_errors"]:
            is_ours = error["filename"] == airflow_home.DAG_FILE
            if is_ours and datetime.fromisoformat(error["timestamp"]) >= since:
                raise InputError(f"Airflow cannot load the DAGs: {error['stack_trace'].splitlines()[-1]}")
        dags = self._ask("/api/v2/dags?tags=hitparade", token)["dags"]
        return sorted(
            dag["dag_id"]
            for dag in dags
            if dag["last_parsed_time"] and datetime.fromisoformat(dag["last_parsed_time"]) >= since
        )

    def _wait_for(self, probe: Callable[[], Any]) -> Any:
        deadline = time.monotonic() + _START_WITHIN_S
        while time.monotonic() < deadline:
            self.require_running()
            with suppress(OSError, HTTPException):
                if answer := probe():
                    return answer
            time.sleep(0.5)
        raise HitparadeError(f"Airflow did not start: see its logs in {self._folder}")

    def _ask(self, path: str, token: str | None = None, body: dict[str, str] | None = None) -> Any:
        headers = {"Content-Type": "application/json"} | (
            {"Authorization": f"Bearer {token}"} if token else {}
        )
        request = Request(self.url + path, json.dumps(body).encode() if body else None, headers)
        with build_opener(ProxyHandler({})).open(request, timeout=_ANSWER_WITHIN_S) as response:
            return json.load(response)
