"""`hitparade templates` copies the systemd units and Prometheus's alert rules out of the package."""

from argparse import Namespace
from pathlib import Path

from hitparade.config.loader import CONF
from hitparade.config.model import Deployment
from hitparade.core.console import note
from hitparade.core.errors import InputError
from hitparade.core.home import Home


def main(options: Namespace, deployment: Deployment, home: Home) -> None:
    templates = [*CONF.glob("systemd/*"), *CONF.glob("prometheus/*")]
    copies = {Path(options.folder, each.relative_to(CONF)): each.read_bytes() for each in sorted(templates)}
    if edited := [path for path, content in copies.items() if path.exists() and path.read_bytes() != content]:
        raise InputError(f"{edited[0]} is there already, and differs. Name another folder.")
    for path, content in copies.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    note(f"Wrote systemd/ and prometheus/ to {options.folder}.")
