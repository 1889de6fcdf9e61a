"""Runs the demo's own `hitparade serve`."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from hitparade.core.home import Home
from hitparade.runtime import supervisor
from hitparade.service.server import is_installed


@contextmanager
def charts_page(demo: Home, preset: str) -> Iterator[Callable[[], str]]:
    """Yields a function that gives the address once it is known, or says why there is none."""
    if not is_installed():
        yield lambda: "install hitparade with its `service` extra to get one"
        return
    own = {name: value for name, value in os.environ.items() if not name.startswith("HITPARADE_")}
    command = [sys.executable, "-P", "-m", "hitparade", "serve", "--open", "--port", "0", "-c", preset]
    with (log := demo.folder / "service.log").open("w") as errors:
        process = supervisor.start(
            command, env=own | {"HITPARADE_HOME": str(demo.folder)}, stdout=subprocess.PIPE, stderr=errors
        )
    with process:  # Leaving closes its input, which ends it.
        output = process.stdout
        assert output
        yield lambda: output.readline().strip() or f"it did not start, see {log}"
