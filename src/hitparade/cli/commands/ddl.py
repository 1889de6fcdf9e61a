"""`hitparade ddl` prints the statements that register the public tables in a Spark catalog."""

import re
from argparse import Namespace

from hitparade.config.model import Deployment
from hitparade.core.errors import InputError
from hitparade.core.home import Home
from hitparade.lake.read_only import ReadOnlyLake
from hitparade.schemas.tables import PUBLIC_TABLES


def main(options: Namespace, deployment: Deployment, home: Home) -> None:
    name = deployment.name.replace("-", "_") if options.database is None else options.database
    if not re.fullmatch(r"(\w{1,128}\.)?\w{1,128}", name, re.ASCII):
        raise InputError("--database is DATABASE or CATALOG.DATABASE, of letters, digits and _")
    database = ".".join(f"`{part}`" for part in name.split("."))
    lake = ReadOnlyLake(home.tables(deployment.name), deployment)
    print(f"CREATE DATABASE IF NOT EXISTS {database};")
    for table in filter(lake.has, PUBLIC_TABLES):
        print(f"CREATE TABLE IF NOT EXISTS {database}.{table} USING delta LOCATION {_text(lake.url(table))};")


def _text(value: str) -> str:
    """Spark replaces ${...} even inside quotes, and scripts are split at semicolons."""
    return "'" + re.sub(r"[\\'$;\x00-\x1f\x7f]", lambda found: f"\\u{ord(found[0]):04x}", value) + "'"
