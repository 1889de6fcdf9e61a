"""`hitparade airflow` runs a local Airflow with the deployment's DAGs, until Ctrl-C."""

import time
from argparse import Namespace
from contextlib import ExitStack, suppress
from importlib.util import find_spec
from pathlib import Path

from filelock import FileLock, Timeout

from hitparade.config.model import Deployment
from hitparade.core.console import note, printable, progress
from hitparade.core.errors import HitparadeError
from hitparade.core.home import Home
from hitparade.devstack import airflow_home, servers
from hitparade.devstack.airflow_server import LocalAirflow, choose_port
from hitparade.devstack.startup import await_servers, start_servers


def main(options: Namespace, deployment: Deployment, home: Home) -> None:
    # A folder named airflow, such as a user's AIRFLOW_HOME, would pass for a package with no origin.
    if not getattr(find_spec("airflow"), "origin", None):
        raise HitparadeError("Airflow is not installed. Install hitparade with its `airflow` extra.")
    source = getattr(options, "config", "appstore")
    source = str(Path(source).absolute()) if Path(source).is_file() else source
    folder = home.folder / "airflow" / deployment.name
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # It holds the password and the keys.
    with suppress(KeyboardInterrupt), ExitStack() as cleanup:
        try:
            cleanup.enter_context(FileLock(folder / "lock", timeout=0))
        except Timeout:
            raise HitparadeError(f"An Airflow for {deployment.name} is running in {folder}.") from None
        port = choose_port(options.port)
        airflow_home.prepare(folder, source, port)
        airflow = LocalAirflow(folder, port, cleanup)
        with progress("Starting Airflow") as report:
            _borrow_servers(home, deployment, cleanup)
            dag_ids = airflow.start(report)
        lines = {
            "Airflow": airflow.url,
            "User": airflow_home.USER,
            "Password": airflow_home.password(folder),
            "DAGs": ", ".join(dag_ids),
            "AIRFLOW_HOME": printable(str(folder)),
        }
        print("\n".join(f"{label:<14}{text}" for label, text in lines.items()), flush=True)
        note("Ctrl-C stops it.")
        cleanup.callback(note, "Stopping Airflow...")
        while True:
            airflow.require_running()
            time.sleep(1)


def _borrow_servers(home: Home, deployment: Deployment, cleanup: ExitStack) -> None:
    """The tasks need Redis and Kafka. Those that ran before are left running."""
    for server in servers.SERVERS:
        if not home.own(server) and not servers.find_process(home, server):
            cleanup.callback(servers.stop, home, server)
    start_servers(home)
    await_servers(home, deployment)
