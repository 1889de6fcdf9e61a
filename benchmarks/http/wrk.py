"""Runs wrk, and fails unless every request succeeded."""

import json
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

_WARM_UP_S = 5


class Outcome(NamedTuple):
    per_second: float
    p99_ms: float
    requests: int
    """With those of the warm-up."""


def measure(url: str, requests: Sequence[str], connections: int, seconds: int, token: str = "") -> Outcome:
    with tempfile.NamedTemporaryFile("w") as file:
        print(*requests, sep="\n", file=file, flush=True)
        warm_up, run = (_run(url, file.name, connections, each, token) for each in (_WARM_UP_S, seconds))
    return Outcome(
        run["requests"] / run["seconds"], run["p99_ms"], int(warm_up["requests"] + run["requests"])
    )


def _run(url: str, file: str, connections: int, seconds: int, token: str) -> dict[str, float]:
    script = Path(__file__).with_name("load.lua")
    options = ["-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "10s", "-s", str(script)]
    options += ["-H", f"Authorization: Bearer {token}"] if token else []
    report = subprocess.run(["wrk", *options, url, "--", file], capture_output=True, text=True, check=True)
    figures: dict[str, float] = json.loads(report.stdout.splitlines()[-1])
    if figures["failed"]:
        raise SystemExit(f"Requests failed:\n{report.stdout}")
    return figures
