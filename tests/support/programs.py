"""Programs that only tests need."""

import shutil
import subprocess
from pathlib import Path

from hitparade.runtime.downloads.cache import cached


def from_debian(package, program):
    """Unpacks the package unless the program is on PATH. Installing it would start a public server."""
    if found := shutil.which(program):
        return Path(found)

    def fetch(folder, report):
        subprocess.run(["apt-get", "download", "-qq", package], cwd=folder, check=True, capture_output=True)
        subprocess.run(["dpkg", "--extract", *folder.glob("*.deb"), folder], check=True)

    return cached(f"debian-{package}", package, fetch) / "usr" / "bin" / program
