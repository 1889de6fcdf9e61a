"""Refuses a Spark that the jobs cannot run on. It imports no PySpark, since that may be what is broken."""

import os
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from hitparade.core.errors import InputError

SERIES = "4.1"

_CONNECT = (
    "hitparade cannot run on Spark Connect, since its jobs need the SparkContext. {cause}. "
    "Let it start Spark itself, or submit its jobs with spark-submit."
)


def require_usable_installation() -> None:
    with suppress(PackageNotFoundError):
        found = version("pyspark-client")
        raise InputError(
            f"pyspark-client {found}, which is Spark Connect's client, has replaced files "
            "of PySpark in this Python. Airflow's Spark provider brings it. Install hitparade in an "
            "environment of its own, and name that in `airflow.program`."
        )
    with suppress(PackageNotFoundError):
        _require_series("PySpark", version("pyspark"))
    for variable in ("SPARK_REMOTE", "SPARK_CONNECT_MODE_ENABLED"):
        if os.environ.get(variable):
            raise InputError(_CONNECT.format(cause=f"Unset {variable}"))


def require_usable_session(spark: Any) -> None:
    if ".connect." in type(spark).__module__:
        raise InputError(_CONNECT.format(cause="This session is a remote one"))
    _require_series("This Spark", spark.version)


def _require_series(what: str, found: str) -> None:
    if not found.startswith(f"{SERIES}."):
        raise InputError(
            f"{what} is version {found}, and hitparade runs only on Spark {SERIES}, "
            "for which its Delta and Kafka connectors are built."
        )
