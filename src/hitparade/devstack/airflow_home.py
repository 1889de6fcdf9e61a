"""Prepares the folder of a local Airflow: its settings, its login and its DAG file."""

import base64
import json
import os
import secrets
from configparser import ConfigParser, Error
from pathlib import Path

from hitparade.core.errors import InputError
from hitparade.core.home import LOOPBACK

USER = "admin"
DAG_FILE = "hitparade_dags.py"


def prepare(folder: Path, source: str, port: int) -> None:
    """The settings go into a file, so that the `airflow` command needs only AIRFLOW_HOME to find them."""
    (folder / "dags").mkdir(exist_ok=True)
    (folder / "dags" / DAG_FILE).write_text(
        f"from hitparade.dags import airflow_dags\n\nairflow_dags({source!a})\n"
    )
    if not _passwords(folder).exists():
        _passwords(folder).write_text(json.dumps({USER: secrets.token_hex(10)}))
    path = folder / "airflow.cfg"
    settings = ConfigParser(interpolation=None)
    settings.read_dict(_defaults())
    try:
        settings.read(path)
    except Error as error:
        raise InputError(f"{path}: {error.message.splitlines()[0]}") from None
    settings.read_dict(_addresses(port))
    with path.open("w") as file:
        settings.write(file)


def password(folder: Path) -> str:
    return str(json.loads(_passwords(folder).read_text())[USER])


def url(port: int) -> str:
    return f"http://{LOOPBACK}:{port}"


def environment(folder: Path) -> dict[str, str]:
    """Leaves out the user's own Airflow settings, which could point it at their production database."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("AIRFLOW_")}
    direct = ",".join(filter(None, [kept.get("no_proxy") or kept.get("NO_PROXY"), LOOPBACK]))
    return kept | {"AIRFLOW_HOME": str(folder), "no_proxy": direct, "NO_PROXY": direct}


def _passwords(folder: Path) -> Path:
    return folder / "simple_auth_manager_passwords.json.generated"


def _defaults() -> dict[str, dict[str, str]]:
    """What the file holds from an earlier start, or from the user, wins over these."""
    return {
        "core": {
            "load_examples": "False",
            "dags_are_paused_at_creation": "False",
            "parallelism": "3",  # Each DAG needs one worker, and the default forks 32.
            "hostname_callable": "socket.gethostname",  # The default waits for DNS.
            "fernet_key": base64.urlsafe_b64encode(secrets.token_bytes(32)).decode(),
        },
        # Swagger UI would load from a CDN.
        "api": {"secret_key": secrets.token_hex(32), "enable_swagger_ui": "False"},
        "api_auth": {"jwt_secret": secrets.token_hex(64)},
        "workers": {"execution_api_timeout": "30"},  # Spark takes every core
        "dag_processor": {"parsing_processes": "1", "refresh_interval": "30"},
        "logging": {"colored_console_log": "False"},
        "metrics": {"otel_on": "False", "statsd_on": "False"},
        "traces": {"otel_on": "False"},
    }


def _addresses(port: int) -> dict[str, dict[str, str]]:
    return {
        "api": {"host": LOOPBACK, "port": str(port), "base_url": url(port)},
        "core": {"execution_api_server_url": f"{url(port)}/execution/"},
    }
