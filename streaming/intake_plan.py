"""Builds the plan of a micro-batch. It is one stage, from messages to a summary row for each task."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from hitparade.config.model import Deployment
from hitparade.ingest.clean import with_held
from hitparade.ingest.from_schemas import SchemaReader
from hitparade.lake.erased import IS_ERASED, flag_erased
from hitparade.lake.erased_rejects import has_erased_key, names_erased
from hitparade.lake.file_commits import file_destination
from hitparade.lake.mentions import with_stand_ins
from hitparade.lake.moderation import Moderation
from hitparade.lake.tables import Lake
from hitparade.streaming.dead_letters import Postbox
from hitparade.streaming.intake_tasks import IS_MAILABLE, Outputs, Sink, read_records, read_schema, store_rows

LARGE_MESSAGE = "hitparade: a large message"

_LARGEST_SMALL_MESSAGE = 16_384


@dataclass(frozen=True, eq=False)
class Tap:
    """Hands the events of each append to code on the executors, so that nothing reads them back."""

    extend: Callable[[DataFrame], DataFrame]
    """Adds columns named `_tap_*`, and keeps every row and column. A reject's row may lack any field."""
    sink: Sink
    """Takes the append's token, a task's partition id and its stored events. Returns False if it failed."""


@dataclass(frozen=True)
class QueryPlan:
    """Holds all that a query is planned with. If any of it changes, the query has to start again."""

    lake: Lake
    moderation: Moderation
    schemas: SchemaReader | None
    postbox: Postbox | None
    tap: Tap | None
    tasks: int
    takes_large_messages: bool
    """If this is false, a large message makes the job fail with `LARGE_MESSAGE`."""

    @property
    def settings(self) -> dict[str, str]:
        """Returns Spark's settings. Under a limit in bytes it measures each row, which doubles its work."""
        most_bytes = "16m" if self.takes_large_messages else str(2**31 - 1)
        return {
            "spark.sql.execution.arrow.maxRecordsPerBatch": "10000",
            "spark.sql.execution.arrow.maxBytesPerBatch": most_bytes,
        }

    def summaries(self, messages: DataFrame) -> DataFrame:
        """Plans the work on an upstream's messages."""
        deployment = self.lake.deployment
        if not self.takes_large_messages:
            value_size, key_size = (F.coalesce(F.octet_length(name), F.lit(0)) for name in ("_value", "_key"))
            value = F.when(value_size + key_size > _LARGEST_SMALL_MESSAGE, F.raise_error(LARGE_MESSAGE))
            messages = messages.withColumn("_value", value.otherwise(F.col("_value")))
        # Each task has a fixed cost and writes a file, so there are no more than can run at once.
        messages = (messages if self.postbox else messages.drop("_key")).coalesce(self.tasks)
        read = partial(read_records, deployment, self.schemas.writers if self.schemas else None)
        rows = messages.mapInArrow(read, from_arrow_schema(read_schema(deployment)))
        rows = with_held(rows, deployment)
        rows = self._without_erased(rows).withColumn(
            IS_MAILABLE, ~has_erased_key(F.col("_key"), self.moderation)
        )
        outputs = Outputs(
            events=file_destination(self.lake, "events"),
            quarantine=file_destination(self.lake, "quarantine"),
            keeps_messages=self.schemas is not None,
            postbox=self.postbox,
            sink=self.tap.sink if self.tap else None,
        )
        rows = self.tap.extend(rows) if self.tap else rows
        return rows.mapInArrow(partial(store_rows, outputs), "summary binary")

    def _without_erased(self, rows: DataFrame) -> DataFrame:
        if erased := self.moderation.erased:
            flagged = flag_erased(with_stand_ins(rows, erased, self.lake), erased)
            rows = flagged.where(F.col("_reason").isNotNull() | ~F.col(IS_ERASED)).drop(IS_ERASED)
        if self.moderation.kept_out:
            rows = _without_erased_rejects(rows, self.moderation, self.lake.deployment)
        return rows


def _without_erased_rejects(rows: DataFrame, moderation: Moderation, deployment: Deployment) -> DataFrame:
    """Drops the rejects that name someone who was erased.

    The row is packed away meanwhile, since a field may have the name of a column of the quarantine.
    """
    packed = rows.select(
        F.struct("*").alias("row"), F.col("_reason").alias("reason"), F.col("_raw").alias("raw")
    )
    is_reject = F.col("reason").isNotNull()
    is_theirs = F.when(is_reject, names_erased(packed, moderation, deployment)).otherwise(False)
    return packed.where(~is_theirs).select("row.*")
