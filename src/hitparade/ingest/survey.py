"""Finds what a deployment makes of a sample, with the functions that the stream and the batch runs use."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import pyarrow as pa
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from hitparade.config.model import Deployment, column_key
from hitparade.events.files.names import nearest_name, value_paths
from hitparade.ingest.deliveries import receive
from hitparade.ingest.verdicts import ChartVerdict, judge
from hitparade.lake.deliveries import Deliveries
from hitparade.ranking.duplicates import find_duplicates, without
from hitparade.ranking.pinning import pin, release

_EXAMPLES = 3
_EXAMPLE_LENGTH = 300
_MOST_NAMES = 2000


@dataclass(frozen=True)
class Example:
    source: str
    offset: int
    """In a file, this is the number of the line or row."""
    raw: str


@dataclass(frozen=True)
class SampleRejects:
    reason: str
    count: int
    examples: list[Example]


@dataclass(frozen=True)
class AbsentField:
    field: str
    source: str
    is_empty: bool
    """The sample has the name, but never a value under it."""
    nearest: str | None
    charts: list[str]
    """These are the charts that use the field."""


@dataclass(frozen=True)
class Survey:
    read: int
    events: int
    duplicates: int
    rejected: int
    passed_over: dict[str, int]
    rejects: list[SampleRejects]
    absent_fields: list[AbsentField]
    charts: list[ChartVerdict]


def survey(rows: DataFrame, deployment: Deployment, columns: Collection[str] = ()) -> Survey:
    """`columns` are the names in the headers of files. Those in messages are found here."""
    rows = pin(rows)
    try:
        with receive(rows, deployment) as deliveries:
            # This avoids a constant, which Spark would fold into the guards around the charts' expressions.
            log = deliveries.events.withColumn("log_position", F.least(F.col("log_sequence") + 1, F.lit(1)))
            repeats = find_duplicates(log, deployment.duplicates)
            duplicates = repeats.count()
            charts = judge(without(log, repeats), deployment)
            release(repeats)
            return Survey(
                read=deliveries.count + deliveries.rejected.total() + deliveries.passed_over.total(),
                events=deliveries.count - duplicates,
                duplicates=duplicates,
                rejected=deliveries.rejected.total(),
                passed_over=dict(deliveries.passed_over),
                rejects=_rejects(deliveries),
                absent_fields=_absent_fields(rows, deployment, columns),
                charts=charts,
            )
    finally:
        release(rows)


def _rejects(deliveries: Deliveries) -> list[SampleRejects]:
    if not deliveries.rejected:
        return []
    place = F.row_number().over(Window.partitionBy("reason").orderBy("log_source", "log_offset"))
    first = deliveries.rejects.withColumn("_place", place).where(F.col("_place") <= _EXAMPLES)
    shown = first.select("reason", "log_source", "log_offset", F.substring("raw", 1, _EXAMPLE_LENGTH))
    examples: dict[str, list[Example]] = {}
    for reason, *example in sorted(shown.collect()):
        examples.setdefault(reason, []).append(Example(*example))
    found = [SampleRejects(reason, deliveries.rejected[reason], each) for reason, each in examples.items()]
    return sorted(found, key=lambda rejects: -rejects.count)


def _absent_fields(rows: DataFrame, deployment: Deployment, columns: Collection[str]) -> list[AbsentField]:
    (has_value,) = rows.select(*(F.max(F.col(n).rlike(r"\S")).alias(n) for n in deployment.fields)).collect()
    absent = [field for name, field in deployment.fields.items() if not has_value[name]]
    if not absent:
        return []
    paths = rows.select("_raw").mapInArrow(_paths, "path string").groupBy("path").count()  # type: ignore[arg-type]
    names = {*columns, *(path for path, _ in paths.orderBy(F.desc("count"), "path").take(_MOST_NAMES))}
    keys = set(map(column_key, names))
    return [
        AbsentField(
            field=field.name,
            source=field.source,
            is_empty=any(not keys.isdisjoint(source.keys) for source in field.sources),
            nearest=nearest_name(field, names, deployment),
            charts=[name for name, chart in deployment.charts.items() if chart.uses(field.name)],
        )
        for field in absent
    ]


def _paths(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        paths = [path for raw in batch["_raw"].to_pylist() for path in value_paths(raw)]
        yield pa.record_batch({"path": pa.array(paths, pa.string())})
