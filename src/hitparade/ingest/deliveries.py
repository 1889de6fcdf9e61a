"""Holds cleaned rows on the executors, with the few figures about them that the driver needs."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from pyspark.sql import DataFrame, Row
from pyspark.sql import functions as F

from hitparade.config.model import Deployment
from hitparade.core.clock import now
from hitparade.events.passing import PASSED_OVER, take_passed_over
from hitparade.ingest.clean import LOCATION, clean
from hitparade.lake.deliveries import Deliveries, SourceSummary
from hitparade.ranking.pinning import Pins
from hitparade.schemas.events import HELD


@contextmanager
def receive(rows: DataFrame, deployment: Deployment) -> Iterator[Deliveries]:
    """Cleans the rows once, however often the result is read."""
    arrival = now()
    with Pins() as pins:
        cleaned = pins.add(clean(rows, deployment, arrival))
        is_readable = F.col("_reason").isNull()
        groups = cleaned.groupBy("log_source", "_reason").agg(
            F.count("*").alias("rows"),
            F.unix_micros(F.min("ts")).alias("first_ts"),
            F.unix_micros(F.max("ts")).alias("last_ts"),
            F.count_if(is_readable & (F.col(HELD) if HELD in cleaned.columns else False)).alias("held"),
        )
        by_reason: Counter[str] = Counter()
        by_source: dict[str, list[Row]] = {}
        for group in groups.collect():
            by_reason[group["_reason"] or ""] += group["rows"]
            by_source.setdefault(group["log_source"], []).append(group)
        passed_over = take_passed_over(by_reason)
        yield Deliveries(
            events=cleaned.where(is_readable).drop("_reason", "_raw"),
            rejects=cleaned.where(~F.col("_reason").startswith(PASSED_OVER)).select(
                F.col("_reason").alias("reason"), F.col("_raw").alias("raw"), "arrived_at", *LOCATION
            ),
            arrival=arrival,
            count=by_reason.pop("", 0),
            rejected=by_reason,
            sources={name: _summarise(groups) for name, groups in by_source.items()},
            passed_over=passed_over,
            held=sum(group["held"] for groups in by_source.values() for group in groups),
        )


def _summarise(groups: list[Row]) -> SourceSummary:
    for group in groups:
        if group["_reason"] is None:
            return SourceSummary(group["first_ts"], group["last_ts"])
    return SourceSummary(None, None)
