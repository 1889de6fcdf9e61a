"""`hitparade serve` in a process of its own."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager

import httpx

from support.site import wait_for


@contextmanager
def serving(site, *options, env=None, python=sys.executable):
    """Yields a client for it, which also has the `process` and the path of its `log`."""
    command = [python, "-m", "hitparade", "serve", "--port", "0", *options, "-c", site.config]
    variables = os.environ | {"HITPARADE_HOME": str(site.home.folder)} | (env or {})
    log = site.folder / "service.log"
    with log.open("a") as errors:
        process = subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, stderr=errors, text=True)
    try:
        address = process.stdout.readline().strip()
        assert address, log.read_text()
        with httpx.Client(base_url=address, timeout=60, trust_env=False) as client:
            client.process = process
            client.log = log
            client.get("/healthz").raise_for_status()
            yield client
    finally:
        process.terminate()
        process.communicate(timeout=60)
    assert "Traceback" not in log.read_text(), log.read_text()


def tokens(*roles):
    """The environment that sets them."""
    return {f"HITPARADE_{role.upper()}_TOKEN": f"{role}-s3cret" for role in roles}


def bearer(role):
    return {"authorization": f"Bearer {role}-s3cret"} if role else {}


def statuses(http, paths, role=None):
    """Calls every route of an OpenAPI document's `paths`, with no parameters and no body."""
    return {
        f"{method.upper()} {path}": http.request(method, path, headers=bearer(role)).status_code
        for path, methods in paths.items()
        for method in methods
    }


def opened(http, paths, role=None):
    return {route for route, status in statuses(http, paths, role).items() if status not in (401, 403)}


@contextmanager
def subscribed(http, path, headers=None):
    """Yields the server-sent events of a path, each as its name and its data."""

    def events(lines):
        for line in lines:
            if line.startswith("event: "):
                yield line.removeprefix("event: "), json.loads(next(lines).removeprefix("data: "))

    with http.stream("GET", path, headers=headers) as reply:
        assert (reply.status_code, reply.headers["content-type"][:17]) == (200, "text/event-stream")
        lines = reply.iter_lines()  # The connection closes once nothing holds this.
        yield events(lines)


def next_named(events, wanted):
    return next(data for name, data in events if name == wanted)


@contextmanager
def streaming(site):
    """Runs `hitparade stream` until its first tick, and yields its process."""
    command = [sys.executable, "-m", "hitparade", "stream", "-c", site.config]
    with (log := site.folder / "stream.log").open("w") as errors:
        process = subprocess.Popen(command, stderr=errors)
    try:
        wait_for(lambda: process.poll() is not None or site.redis.exists(f"{site.name}:offsets"), "a tick")
        assert process.poll() is None, log.read_text()
        yield process
    finally:
        process.terminate()
        process.wait(120)
