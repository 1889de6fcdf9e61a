"""Takes a few rows from the topics or from files. It leaves no trace in Kafka."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame, SparkSession

from hitparade.core.errors import InputError, unknown
from hitparade.events.files.staging import Staged
from hitparade.ingest.spans import read_spans
from hitparade.runtime.kafka import Broker, Partition

_Key = TypeVar("_Key")


def shares(sizes: Mapping[_Key, int], total: int) -> dict[_Key, int]:
    """Divides `total` evenly. What a small source cannot use goes to the others."""
    taken = {}
    for done, key in enumerate(sorted(sizes, key=sizes.__getitem__)):
        taken[key] = min(sizes[key], total // (len(sizes) - done))
        total -= taken[key]
    return taken


def latest_offsets(broker: Broker, size: int) -> dict[Partition, range]:
    """Returns the offsets of the last `size` messages. Compaction and transactions leave some empty."""
    existing = broker.topics()
    for topic in broker.settings.topics:
        if topic not in existing:
            others = [name for name in sorted(existing) if not name.startswith("__")]
            raise InputError(f"kafka.topics: {unknown('topic', topic, others)[:1000]}")
    ends = broker.offsets_at(broker.partitions(), None)
    counts = shares({p: max(0, end - p.first_offset) for p, end in ends.items()}, size)
    if not any(counts.values()):
        raise InputError(f"there is no message in {', '.join(broker.settings.topics)}; name a FILE to check")
    return {p: range(ends[p] - count, ends[p]) for p, count in counts.items() if count}


def read_records(spark: SparkSession, broker: Broker, offsets: Mapping[Partition, range]) -> DataFrame:
    return read_spans(spark, broker, offsets, may_expire=True)  # Messages may expire while Spark starts.


def first_rows(staged: Staged, size: int) -> Path:
    """Writes a Parquet file beside the staged one, with `size` rows from the beginnings of its files."""
    sizes: Counter[str] = Counter()
    for batch in staged.batches():
        sizes.update(batch["log_source"].to_pylist())
    wanted = shares(sizes, size)
    path = staged.path.with_name("sample.parquet")
    with path.open("wb") as file, pq.ParquetWriter(file, next(staged.batches()).schema) as writer:
        for batch in staged.batches():
            keep = []
            for source in batch["log_source"].to_pylist():
                keep.append(wanted[source] > 0)
                wanted[source] -= keep[-1]
            writer.write_batch(batch.filter(pa.array(keep)))
            if not any(wanted.values()):
                break
    return path
