"""Starts and stops the local Redis and Kafka of a home."""

import json
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress

import psutil
from filelock import FileLock

from hitparade.core.errors import HitparadeError, UnavailableError
from hitparade.core.home import Home
from hitparade.devstack.launch import prepare_kafka, prepare_redis

SERVERS = ("redis", "kafka")

_START_WITHIN_S = 120
_STOP_WITHIN_S = 30
_MOST_STARTS = 3


def start(home: Home, server: str) -> None:
    """Starts the server unless it runs already, or the user has their own. It outlives this process."""
    if home.own(server):
        return
    folder = home.server_folder(server)
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if find_process(home, server):
            return
        launch = prepare_redis(folder) if server == "redis" else prepare_kafka(folder)
        with (folder / "server.log").open("w") as log:
            process = subprocess.Popen(
                launch.command,
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        draft = folder / "running.draft"
        draft.write_text(
            json.dumps({"address": launch.address, "pid": process.pid, "config": launch.command[-1]})
        )
        draft.replace(home.server_record(server))


def wait_until_ready(home: Home, server: str, probe: Callable[[], object]) -> None:
    """`probe` raises UnavailableError until the server answers."""
    deadline = time.monotonic() + _START_WITHIN_S
    starts = 1
    while True:
        try:
            probe()
            return
        except UnavailableError:
            if home.own(server):
                raise
            has_died = not find_process(home, server)
            if has_died and starts < _MOST_STARTS:  # A port that was free may have been taken since.
                start(home, server)
                starts += 1
            elif has_died or time.monotonic() > deadline:
                log = home.server_folder(server) / "server.log"
                raise HitparadeError(f"The local {server.title()} did not start: see {log}") from None
        time.sleep(0.1)


def stop(home: Home, server: str) -> bool:
    """Returns whether it was running. Its data stays."""
    process = find_process(home, server)
    if process:
        with suppress(psutil.NoSuchProcess):
            process.terminate()
            if not _ends_within(process, _STOP_WITHIN_S):
                process.kill()
                _ends_within(process, _STOP_WITHIN_S)
    home.server_record(server).unlink(missing_ok=True)
    return process is not None


def find_process(home: Home, server: str) -> psutil.Process | None:
    """After a reboot the recorded id may be another program's, so its command line must match too."""
    with suppress(FileNotFoundError, psutil.Error):
        record = json.loads(home.server_record(server).read_text())
        process = psutil.Process(record["pid"])
        if record["config"] in process.cmdline():
            return process
    return None


def _ends_within(process: psutil.Process, seconds: float) -> bool:
    """In a container with no init, an ended orphan stays a zombie, which `wait` would wait for."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(psutil.TimeoutExpired):
            process.wait(0.1)
            return True
        if process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1:
            return True
    return False
