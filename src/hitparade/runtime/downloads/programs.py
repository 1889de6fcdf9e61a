"""Finds a suitable Java and Redis on this machine, or else installs those of conda-forge."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path

from hitparade.core.errors import HitparadeError
from hitparade.core.home import cache_folder
from hitparade.runtime.downloads.cache import cached

_JAVA_VERSIONS = ("17", "21")  # Spark 4.1 supports these.
_OLDEST_REDIS = (7, 2)


@cache
def java_home() -> Path:
    candidates = [Path(os.environ["JAVA_HOME"])] if os.environ.get("JAVA_HOME") else []
    if on_path := shutil.which("java"):
        candidates.append(Path(on_path).resolve().parent.parent)
    for candidate in candidates:
        if _java_version(candidate) in _JAVA_VERSIONS:
            return candidate
    return from_conda_forge("openjdk-21", "openjdk 21.*", "Java 17 or 21") / "lib" / "jvm"


def java() -> Path:
    return java_home() / "bin" / "java"


@cache
def redis_server() -> Path:
    on_path = shutil.which("redis-server")
    if on_path and _redis_version(on_path) >= _OLDEST_REDIS:
        return Path(on_path)
    return from_conda_forge("redis-8", "redis-server 8.*", "Redis 7.2 or later") / "bin" / "redis-server"


def _java_version(home: Path) -> str | None:
    try:
        match = re.search(r'^JAVA_VERSION="(\d+)', (home / "release").read_text(), re.MULTILINE)
    except OSError:
        return None
    return match[1] if match else None


def _redis_version(program: str) -> tuple[int, ...]:
    banner = subprocess.run([program, "--version"], capture_output=True, text=True, check=False).stdout
    match = re.search(r"v=(\d+)\.(\d+)", banner)
    return tuple(map(int, match.groups())) if match else ()


def from_conda_forge(name: str, spec: str, what: str) -> Path:
    def fetch(folder: Path, report: Callable[[str], None]) -> None:
        # In a process of its own: the installer's threads would outlive it in ours.
        command = [
            sys.executable,
            "-m",
            "hitparade.runtime.downloads.conda",
            spec,
            str(folder),
            str(cache_folder() / "conda"),
        ]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as child:
            assert child.stdout
            last_line = ""
            for line in child.stdout:
                last_line = line.strip() or last_line
                report(last_line)
        if child.returncode:
            raise HitparadeError(
                f"Could not download {spec} from conda-forge ({last_line}). Check the network "
                f"(HTTPS_PROXY is honoured) and run the command again, or put {what} on PATH."
            )

    return cached(name, f"{spec.split()[0]} from conda-forge", fetch)
