"""Turns staged files into deliveries."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import groupby
from operator import itemgetter
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from hitparade.config.model import Deployment, column_key
from hitparade.core.console import counted, note, warn
from hitparade.core.errors import InputError
from hitparade.core.folders import Folder, spark_url
from hitparade.events.files.staging import Staged, check_columns
from hitparade.ingest.clean import LOCATION
from hitparade.ingest.deliveries import receive
from hitparade.ingest.sifting import Sifted
from hitparade.lake.data_files import Destination
from hitparade.lake.deliveries import Deliveries
from hitparade.lake.loads import Load
from hitparade.lake.shared_copies import shared_copy
from hitparade.ranking.arrow_rows import ArrowRows
from hitparade.ranking.expressions import attempt
from hitparade.runtime.spark.slots import is_local

_BYTES_PER_TASK = 32_000_000


@contextmanager
def receive_files(spark: SparkSession, staged: Staged, deployment: Deployment) -> Iterator[Deliveries]:
    """Reports the rows that cannot be read, and refuses files that can make no board."""
    rows = read_staged(spark, staged)
    with receive(rows, deployment) as deliveries:
        reasons = "".join(f"\n  {count:>9,}  {why}" for why, count in deliveries.rejected.most_common())
        if reasons:
            example = deliveries.rejects.orderBy(*LOCATION).take(1)[0]
            location = f"{example['log_source'].removeprefix('file:')}:{example['log_offset']}"
            reasons += f"\n  The first is {location}: {example['raw'][:120]}"
        is_whole = staged.rows == staged.numbered and not staged.skipped
        if is_whole and not deliveries.count:
            raise InputError(f"no row could be read:{reasons}")
        check_columns(
            staged, deployment, lambda: not (is_whole and _charted(deliveries.events, deployment).isEmpty())
        )
        if reasons:
            warn(f"{counted(deliveries.rejected.total(), 'row')} of {staged.rows:,} rejected:{reasons}")
            deliveries = replace(
                deliveries, rejects=_for_replay(deliveries.rejects, rows, staged, deployment)
            )
        yield deliveries


def as_loads(deliveries: Deliveries, staged: Staged, sifted: Sifted, position: int) -> Iterator[Load]:
    for name, source in sorted(deliveries.sources.items()):
        digest = staged.digests[name]
        extends = sifted.extends.get(digest, ())
        repeats = sifted.repeats.get(digest, ())
        yield Load(position, name, digest, source.first_ts, source.last_ts, extends, repeats)


def report_load(deliveries: Deliveries, deployment: Deployment) -> None:
    rejected = f", and {counted(n, 'row')} into quarantine" if (n := deliveries.rejected.total()) else ""
    note(f"Loaded {counted(deliveries.count, 'event')} into the log of {deployment.name}{rejected}.")
    if deliveries.held:
        warn(f"`review` holds {counted(deliveries.held, 'event')} off the boards: see `hitparade review`")


def read_staged(spark: SparkSession, *staged: Staged) -> DataFrame:
    """The cleaner reads the files in Arrow, so that their text never passes through the JVM."""
    places = [_place_for_executors(spark, each) for each in staged]
    stored = _metadata(staged[0].path).schema.to_arrow_schema()
    groups = [
        (Destination.of(folder, stored), name, group)
        for each, (folder, name) in zip(staged, places, strict=True)
        for group in range(_metadata(each.path).num_row_groups)
    ]
    size = sum(each.size for each in staged)
    tasks = min(len(groups), max(size // _BYTES_PER_TASK, spark.sparkContext.defaultParallelism))
    in_arrow = ArrowRows(spark.range(len(groups), numPartitions=max(tasks, 1)), partial(_read_groups, groups))
    reader = spark.read.schema(from_arrow_schema(stored))  # Spark would run a job for it.
    urls = (spark_url(folder / name) for folder, name in places)
    return in_arrow.twin_of(reader.option("__globPaths__", False).parquet(*urls))


def _place_for_executors(spark: SparkSession, staged: Staged) -> tuple[Folder, str]:
    if staged.tables is None or is_local(spark):
        return staged.path.parent, staged.path.name
    return staged.cleanup.enter_context(shared_copy(staged.path, staged.tables))


def _metadata(path: Path) -> pq.FileMetaData:
    with path.open("rb") as file:
        return pq.read_metadata(file)


def _read_groups(
    groups: list[tuple[Destination, str, int]], numbers: Iterator[pa.RecordBatch]
) -> Iterator[pa.Table]:
    for batch in numbers:
        wanted = (groups[number] for number in batch["id"].to_pylist())
        for (folder, name), own in groupby(wanted, itemgetter(0, 1)):
            with folder.files().open_input_file(name) as file:
                parquet = pq.ParquetFile(file)
                yield from (parquet.read_row_group(group, use_threads=False) for *_, group in own)


def _for_replay(rejects: DataFrame, rows: DataFrame, staged: Staged, deployment: Deployment) -> DataFrame:
    """Adds `digest` and `cells`. Unless it is JSON, a row's text means nothing without its file."""
    read = {key for source in deployment.sources.values() for key in source.keys}
    unread = sorted(set(map(column_key, staged.columns)) - read)
    sources = [deployment.sources[name] for name in deployment.text_columns]
    texts = F.create_map(*(part for each in sources for part in (F.lit(each.source), F.col(each.name))))
    cells = F.to_json(F.struct(texts.alias("read"), F.lit(unread).cast("array<string>").alias("unread")))
    # A replay makes the id from the digest and the line. A row may have the id of an earlier version's.
    digest = F.split_part("_fallback_id", F.lit(":"), F.lit(2))
    line = F.split_part("_fallback_id", F.lit(":"), F.lit(3))
    of_id = F.when(line.cast("long") == F.col("log_offset"), digest)
    own = F.create_map(*(F.lit(part) for pair in staged.digests.items() for part in pair))
    found = rows.join(rejects.select(LOCATION), LOCATION, "left_semi").select(
        *LOCATION,
        F.coalesce(of_id, own[F.col("log_source")]).alias("digest"),
        F.when(F.col("_problem").isNull() & ~F.col("_raw_is_message"), cells).alias("cells"),
    )
    return rejects.join(found, LOCATION, "left")


def _charted(events: DataFrame, deployment: Deployment) -> DataFrame:
    counts = F.lit(False)
    for chart in deployment.charts.values():
        counts_here = attempt(chart, events.sparkSession)["value"].isNotNull()
        for name in set(chart.by) - set(chart.rollup):
            counts_here &= F.col(name).isNotNull()
        counts |= counts_here
    return events.withColumn("log_position", F.col("log_sequence") + 1).where(counts)
