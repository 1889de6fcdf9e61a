"""`hitparade serve` runs the HTTP service and the charts page."""

import os
import socket
import tempfile
from argparse import Namespace
from contextlib import ExitStack, suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hitparade.config.model import Deployment
from hitparade.core.console import note, warn
from hitparade.core.errors import HitparadeError, InputError
from hitparade.core.home import Home
from hitparade.service.handover import Handover
from hitparade.service.server import is_installed, run_server

if TYPE_CHECKING:
    from hitparade.service.policy import Policy

_MOST_WORKERS = 256


def main(options: Namespace, deployment: Deployment, home: Home) -> None:
    if not is_installed():
        raise HitparadeError("The service is not installed. Install hitparade with its `service` extra.")
    if deployment.service.producer == "confluent" and not find_spec("confluent_kafka"):
        raise InputError("service.producer is confluent: install hitparade with its `confluent` extra")
    if options.workers > _MOST_WORKERS:
        raise InputError(f"--workers: at most {_MOST_WORKERS}")
    from hitparade.service.following import following

    with suppress(KeyboardInterrupt), ExitStack() as cleanup:
        os.environ.pop("PROMETHEUS_MULTIPROC_DIR", None)
        shared = Path(cleanup.enter_context(tempfile.TemporaryDirectory())) if options.workers > 1 else None
        if shared:  # prometheus_client reads the variable when it is imported.
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = str(shared)
        policy = _checked_policy(options, deployment, home)
        handover = Handover(policy.deployment, shared)
        listener = cleanup.enter_context(_listen(options.host, options.port))
        host, port = listener.getsockname()[:2]
        print(f"http://{f'[{host}]' if ':' in host else host}:{port}/", flush=True)
        note(f"Serving {deployment.name}. Ctrl-C stops it.")
        cleanup.enter_context(following(getattr(options, "config", "appstore"), home, policy, handover))
        supervisor = os.getpid() if options.workers > 1 else None
        factory = partial(_create_app, handover, home, home.redis_url, supervisor, options.open)
        run_server(factory, listener, options.workers)


def _create_app(*arguments: Any) -> Any:
    """A supervisor imports none of the application."""
    from hitparade.service.app import create_app

    return create_app(*arguments)


def _checked_policy(options: Namespace, deployment: Deployment, home: Home) -> "Policy":
    """Checks here what every worker would fail on, so that it is said once."""
    from hitparade.service.access import Tokens, is_loopback, variable
    from hitparade.service.policy import Policy
    from hitparade.serving.links import Link

    if options.open and not is_loopback(options.host):
        raise InputError(
            f"--open is for a trial on this machine, and --host {options.host} would open it to the network. "
            f"Leave out --open, and set {variable('write')}."
        )
    policy = Policy(deployment, is_trial=options.open)
    for url in filter(None, (home.redis_url, home.redis_read_url)):
        Link(url, timeout=1)
    if not (home.address("kafka") or deployment.source):
        warn("there is no Kafka, so events are refused: run `hitparade up`, or set HITPARADE_KAFKA")
    tokens = Tokens()
    if not (tokens.has("write") or options.open):
        note(f"Writes are closed: set {variable('write')}, or start with --open for a trial.")
    if policy.deployment.service.private and not tokens.has("read"):
        note(f"The unfiltered boards, the page and /metrics are closed: {variable('read')} is not set.")
    return policy


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        problem = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise HitparadeError(
            f"Cannot listen on {host}, port {port}: {problem}. Try --port or --host."
        ) from None
