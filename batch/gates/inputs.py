"""Builds the suites on a run's input: the new events' columns, and the shares and volume of what arrived."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import median
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from hitparade.batch.gates.check import Check, Suite
from hitparade.config.gates import Action, GateSettings, Limits
from hitparade.config.model import DELETED, REQUIRED_FIELDS, Deployment, Field
from hitparade.core.clock import DAY, Instant, to_instant
from hitparade.lake.reconciliations import Account

_FEWEST_HOURS = 3
_SPARK_TYPES = {
    "string": "StringType",
    "label": "StringType",
    "integer": "LongType",
    "decimal": "DecimalType",
    "boolean": "BooleanType",
    "timestamp": "TimestampType",
    "strings": "ArrayType",
    "labels": "ArrayType",
}


def schema_suite(arrived: DataFrame, account: Account, deployment: Deployment) -> Suite:
    rules = deployment.gates.rules
    deliveries = account.received - account.quarantined
    if deliveries and deployment.duplicates == "latest":  # A delete may have nothing but its id.
        arrived = arrived.where(F.isnull(DELETED))
        deliveries = arrived.count()
    checks: list[Check] = []
    for field in deployment.fields.values() if deliveries else ():
        if "schema" in rules:
            checks += _schema_checks(field, rules["schema"])
        # An event without a limit's field is exempt from it, which is no fault.
        charts = (chart.without_verdicts for chart in deployment.charts.values())
        is_used = deployment.expects(field.name) and any(chart.uses(field.name) for chart in charts)
        if "fields" in rules and is_used and deliveries >= deployment.gates.min_events:
            checks.append(_presence_check(field, rules["fields"]))
    return Suite("schema", arrived, checks)


def _schema_checks(field: Field, action: Action) -> Iterator[Check]:
    yield Check(
        "schema",
        action,
        "ExpectColumnValuesToBeOfType",
        {"column": field.name, "type_": _SPARK_TYPES[field.type]},
        lambda found: f"the log holds {field.name} as {found}, not as {field.type}",
    )
    if field.name in REQUIRED_FIELDS:
        yield Check(
            "schema",
            action,
            "ExpectColumnProportionOfNonNullValuesToBeBetween",
            {"column": field.name, "min_value": 1},
            lambda _: f"some new events have no {field.name}",
        )


def _presence_check(field: Field, action: Action) -> Check:
    return Check(
        "fields",
        action,
        "ExpectColumnProportionOfNonNullValuesToBeBetween",
        {"column": field.name, "min_value": 0, "strict_min": True},
        lambda _: f"no new event has {field.name}, which is read from '{field.source}'",
    )


def usual_volume(reconciliations: Sequence[Mapping[str, Any]], as_of: Instant) -> float | None:
    """Returns the median `last_hour` of the runs that passed in the day before, or None if they are few."""
    hours = {
        row["as_of"]: row["last_hour"]
        for row in reconciliations
        if row["run"] and row["last_hour"] is not None and as_of - DAY <= to_instant(row["as_of"]) < as_of
    }
    return float(median(hours.values())) if len(hours) >= _FEWEST_HOURS else None


def traffic_suite(
    spark: SparkSession,
    account: Account,
    usual: float | None,
    settings: GateSettings,
    limits: Mapping[str, Limits],
) -> Suite:
    measures: dict[str, tuple[float, str]] = {}
    if account.received >= max(settings.min_events, 1):
        for gate, count in {"quarantined": account.quarantined, "duplicates": account.duplicates}.items():
            share = count / account.received
            measures[gate] = share, f"{count:,} of {account.received:,} received, a share of {share:.3g}"
    if usual is not None and max(usual, account.last_hour) >= settings.min_events:
        fewer, more = sorted((max(usual, 1), max(account.last_hour, 1)))
        words = f"{account.last_hour:,} events in the last hour, against a usual {usual:,.0f}"
        measures["volume"] = more / fewer, f"{words}, a factor of {more / fewer:,.1f}"
    checks = [
        _limit_check(gate, action, limit, words)
        for gate, (_, words) in measures.items()
        for action, limit in limits.get(gate, {}).items()
    ]
    row = {"received": [account.received], **{gate: [value] for gate, (value, _) in measures.items()}}
    return Suite("traffic", spark.createDataFrame(pa.table(row)), checks)


def _limit_check(gate: str, action: Action, limit: float, words: str) -> Check:
    arguments = {"column": gate, "max_value": limit}
    return Check(gate, action, "ExpectColumnMaxToBeBetween", arguments, lambda _: f"{words}, above {limit:g}")
