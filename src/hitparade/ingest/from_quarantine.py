"""Turns rejects into rows of text again, as `clean` takes them, under today's deployment.

A row is read from its file if that is unchanged, since only the whole file shows its header and how it writes
dates and numbers. All else is read from what the quarantine holds.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import reduce
from pathlib import Path

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from hitparade.config.model import ELEMENT, ELEMENT_KEY, Deployment
from hitparade.core.console import warn
from hitparade.core.errors import InputError
from hitparade.core.folders import Folder
from hitparade.events.files.staging import Staged, stage
from hitparade.events.json_fields import NOT_AN_OBJECT
from hitparade.events.messages import IN_BASE64
from hitparade.ingest.clean import LOCATION
from hitparade.ingest.from_files import read_staged
from hitparade.ingest.from_kafka import message_rows
from hitparade.ingest.messages import MessageReader

_CELLS = "read map<string, string>, unread array<string>"


def message_bytes() -> Column:
    """Returns the bytes of a reject from Kafka, or null if `raw` is JSON, which any deployment can read."""
    reason = F.col("reason")
    raw = F.col("raw")
    as_text = F.when(reason == NOT_AN_OBJECT, raw.cast("binary"))
    restored = F.when(reason.endswith(IN_BASE64), F.unbase64(raw)).otherwise(as_text)
    return F.when(F.col("log_source").startswith("kafka:") & ~_is_element(), F.coalesce("message", restored))


def _is_element() -> Column:
    """Holds for a reject that is one element of a list. Its message or its line has the others too."""
    return F.coalesce(F.col("raw").contains(f'"{ELEMENT_KEY}":'), F.lit(False))


@contextmanager
def reject_rows(
    rejects: DataFrame, deployment: Deployment, read_messages: MessageReader, tables: Folder
) -> Iterator[DataFrame]:
    """Yields a row for each reject that can be read again. They are pinned and numbered in `log_sequence`."""
    with ExitStack() as stack:
        parts = []
        rest = rejects.where(message_bytes().isNull())
        # `each` decides how the rows of a file are numbered, and it may have changed since the load.
        has_line = ~_is_element() & ~(F.col("raw").startswith("{") & F.lit(bool(deployment.each)))
        if staged := _stage_files(rejects.where(has_line), deployment, tables, stack):
            parts.append(
                _from_files(rest.where(has_line), read_staged(rejects.sparkSession, *staged), deployment)
            )
            rest = rest.join(parts[0].select("log_sequence"), "log_sequence", "left_anti")
        messages = stack.enter_context(read_messages(_as_records(rejects, message_bytes())))
        for rows in (messages, message_rows(_as_records(rest, _json(deployment)), deployment)):
            parts.append(rows.select(F.col("log_offset").alias("log_sequence"), *_texts(deployment)))
        is_numbered = _is_element() & F.col("digest").isNotNull()  # In a file, it has a number of its own.
        origins = rejects.select(
            "log_sequence", *LOCATION, _fallback_id().alias("_id"), is_numbered.alias("_is_numbered")
        )
        rows = reduce(lambda a, b: a.unionByName(b, allowMissingColumns=True), parts)
        element = [F.when(~F.col("_is_numbered"), F.col(ELEMENT))] if deployment.each else []
        yield rows.join(origins, "log_sequence").withColumn("_fallback_id", F.concat_ws(":", "_id", *element))


def _texts(deployment: Deployment) -> list[str]:
    return ["_raw", "_problem", *deployment.text_columns]


def _stage_files(
    rejects: DataFrame, deployment: Deployment, tables: Folder, stack: ExitStack
) -> list[Staged]:
    sources = rejects.where(F.col("log_source").startswith("file:")).select("log_source").distinct()
    staged = []
    for (source,) in sorted(sources.collect()):
        try:
            if (path := Path(source.removeprefix("file:"))).exists():
                staged.append(stack.enter_context(stage([path], deployment, tables)))
        except (InputError, OSError) as error:
            warn(f"{str(error).rstrip('.')}. Its rejects are read without it.")
    return staged


def _from_files(rejects: DataFrame, rows: DataFrame, deployment: Deployment) -> DataFrame:
    rows = rows.select(*LOCATION, F.col("_fallback_id").alias("_file_id"), *_texts(deployment))
    # The id holds the file's digest, so the rows of a file that has changed match no reject.
    known = rejects.select(*LOCATION, "log_sequence", _file_id().alias("_file_id"))
    return known.join(rows, [*LOCATION, "_file_id"]).select("log_sequence", *_texts(deployment))


def _json(deployment: Deployment) -> Column:
    """Returns the row as JSON, or null if a part of it was not kept and would pass for an empty field."""
    cells = F.from_json("cells", _CELLS)
    keys = [k for source in deployment.sources.values() for k in source.keys]
    is_whole = ~F.arrays_overlap(cells["unread"], F.lit(keys))
    is_json = F.col("log_source").startswith("kafka:") | F.col("raw").startswith("{")
    as_json = F.when(F.col("cells").isNotNull(), F.when(is_whole, F.to_json(cells["read"])))
    return as_json.when(is_json, F.col("raw")).cast("binary")


def _as_records(rejects: DataFrame, value: Column) -> DataFrame:
    """Dresses rejects as Kafka records. A reject's number passes through the reader as the offset."""
    return rejects.where(value.isNotNull()).select(
        value.alias("value"),
        F.lit("").alias("topic"),
        F.lit(0).alias("partition"),
        F.col("log_sequence").alias("offset"),
        F.col("arrived_at").alias("timestamp"),
    )


def _file_id() -> Column:
    """Makes the id as `load` does, so that a row counts once if its file is also loaded again."""
    return F.concat(F.lit("file:"), "digest", F.lit(":"), F.lpad(F.col("log_offset").cast("string"), 12, "0"))


def _fallback_id() -> Column:
    offset = F.lpad(F.col("log_offset").cast("string"), 16, "0")
    return F.coalesce(_file_id(), F.concat_ws(":", "log_source", offset, F.unix_millis("arrived_at")))
