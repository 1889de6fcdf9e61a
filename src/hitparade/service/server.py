"""Runs the service under uvicorn. This module can be imported without the `service` extra."""

import resource
import socket
from contextlib import suppress
from importlib.util import find_spec
from typing import Any

_MODULES = ("starlette", "uvicorn", "prometheus_client", "swagger_ui_bundle", "httpx", "itsdangerous")
# A load balancer that reuses a connection just as we close it answers 502. Google's waits longest, for 600 s.
_KEEP_ALIVE_S = 620
_MOST_FILES = 2**20
_LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "handlers": {"ours": {"()": "hitparade.core.console.log_handler"}},
    "loggers": {"uvicorn": {"handlers": ["ours"], "propagate": False}},
}


def is_installed() -> bool:
    return all(map(find_spec, _MODULES))


def run_server(factory: Any, listener: socket.socket, workers: int) -> None:
    from uvicorn import Config, Server
    from uvicorn.supervisors import Multiprocess

    # Each subscriber holds a connection, and the usual soft limit is 1,024 files.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, _MOST_FILES)), hard))
    config = Config(
        factory,
        factory=True,
        workers=workers,
        ws="none",
        lifespan="on",
        log_level="warning",
        log_config=_LOGGING,
        timeout_keep_alive=_KEEP_ALIVE_S,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=10,
        timeout_worker_healthcheck=30,
    )
    if workers == 1:
        Server(config).run([listener])
    else:
        Multiprocess(config, sockets=[listener]).run()
