"""Reads a user's Delta table for the intake: first all its rows, and then those that each commit adds.

The event log records the next version to read, as it does Kafka's offsets. So a micro-batch must end between
two commits, and has no limit on its size.
"""

import json
from bisect import bisect_left
from collections.abc import Mapping
from typing import Any

from deltalake import DeltaTable
from deltalake.exceptions import DeltaError
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from hitparade.config.model import DELETE_SOURCES, DELETED, Deployment
from hitparade.core.console import warn
from hitparade.core.delta_access import has_table, storage_options
from hitparade.core.errors import HitparadeError, InputError, UnavailableError
from hitparade.core.folders import Folder, spark_url
from hitparade.ingest.from_frames import as_message, fields_in, require_fields
from hitparade.lake.log import EventLog, Head
from hitparade.lake.sql import sql_text
from hitparade.runtime.spark.failures import root_cause
from hitparade.streaming.upstream import Resumption

_FEED_COLUMNS = ("_change_type", "_commit_version", "_commit_timestamp")
_ACCEPT = "run `hitparade stream --once --accept-gap`"


class SourceTable:
    def __init__(self, place: Folder, deployment: Deployment) -> None:
        self._place = place
        self._deployment = deployment
        self._log_source = f"delta:{place}"
        self._key = ""
        """The offset goes by the table's id, so that a table which is moved is not read again."""
        self._next_version = 0
        self._passes_over_gaps = False
        self._may_delete = False
        """Rows without ids would count twice if they were deleted and then appended again."""
        self._shape: tuple[str, bool] | None = None
        self._feed_begins: int | None = None
        """This is set while there are unread versions from before the table had its change feed."""

    def resume(self, log: EventLog, accept_gap: bool, starts: Mapping[str, int] | None) -> Resumption:
        table = self._open()
        require_fields(_schema_of(table), self._deployment, str(self._place))
        source = self._deployment.source
        self._may_delete = self._has_ids(table) or bool(source and source.deletes)
        head = log.head()
        self._key = f"delta:{table.metadata().id}"
        self._shape = self._shape_of(table)
        self._next_version = head.offsets.get(self._key, 0)
        self._passes_over_gaps = accept_gap
        recorded = None
        if gap := self._gap(table, log, head):
            if not accept_gap:
                raise HitparadeError(f"{gap[0]}. To carry on with what it holds, {_ACCEPT}.")
            warn(f"carrying on past a gap: {gap[0]}")
            self._next_version = gap[1]
            recorded = log.set_offsets({**head.offsets, self._key: gap[1]}, head.topic_ids)
        self._feed_begins = self._first_with_feed(table) if self._shape[1] else None
        start = Head(offsets={self._key: self._next_version}, topic_ids={self._log_source: self._key})
        return Resumption(start, recorded)

    def messages(self, spark: SparkSession) -> DataFrame:
        assert self._shape
        reads_feed = self._shape[1] and not self._feed_begins
        # Without this, Delta refuses to start from a version that is still to come.
        spark.conf.set("spark.databricks.delta.changeDataFeed.timestampOutOfRange.enabled", "true")
        spark.conf.set("spark.sql.files.ignoreMissingFiles", self._passes_over_gaps)
        options: dict[str, Any] = {"maxFilesPerTrigger": 2**31 - 1}
        if self._next_version:
            options["startingVersion"] = self._next_version
        if reads_feed:
            options["readChangeFeed"] = True
        elif self._feed_begins:  # The rows have ids, so those that come again count once.
            options["ignoreChanges"] = True
        elif self._passes_over_gaps:
            options["skipChangeCommits"] = True
        else:
            options["ignoreDeletes"] = self._may_delete
        rows = spark.readStream.format("delta").options(**options).load(spark_url(self._place))
        own = StructType([each for each in rows.schema if not (reads_feed and each.name in _FEED_COLUMNS)])
        value = as_message(own)
        order = F.lit(0)
        change = F.col("_change_type")
        if reads_feed and self._deployment.duplicates == "latest":
            is_delete = change == "delete"
            rows = rows.where(change != "update_preimage")
            value = as_message(own, F.when(is_delete, True).alias(DELETE_SOURCES[DELETED].source))
            # An overwrite deletes rows and inserts them again in one commit.
            order = 2 * F.col("_commit_version") + (~is_delete).cast("long")
        elif reads_feed:
            rows = rows.where(change == "insert")
        return rows.select(
            value.alias("_value"),
            F.lit(None).cast("binary").alias("_key"),
            F.lit(self._log_source).alias("log_source"),
            order.cast("long").alias("_order"),
        )

    def ends(self, written: Any) -> dict[str, int]:
        # With an index, it ends after that version's last file. With none, it ends before the version.
        end = written["reservoirVersion"] + (written["index"] >= 0)
        # What the feed has is read again from there, with its deletes and in its order.
        return {f"delta:{written['reservoirId']}": min(end, self._feed_begins or end)}

    def is_outdated(self, log: EventLog) -> bool:
        return self._feed_begins is not None and log.head().offsets[self._key] >= self._feed_begins

    def read_otherwise(
        self, spark: SparkSession, error: Exception, starts: Mapping[str, int], ends: Mapping[str, int]
    ) -> DataFrame | None:
        return None

    def require_same(self, log: EventLog) -> None:
        """Spark itself ends a query whose table is replaced."""

    def explain(self, log: EventLog, error: Exception | None) -> Exception | None:
        table = self._open()
        if error is None or (self._shape_of(table), f"delta:{table.metadata().id}") != (
            self._shape,
            self._key,
        ):
            return None
        if "DELTA_SOURCE_TABLE_IGNORE_CHANGES" in str(error):
            return InputError(
                f"A commit to {self._place} has rewritten rows, so the new ones cannot be told from the old. "
                "Give the rows an `event_id` or `unique` fields, and set the table's property "
                f"delta.enableChangeDataFeed. Or to pass over all that such commits brought, {_ACCEPT}."
            )
        if "DELTA_SOURCE_IGNORE_DELETE" in str(error):
            return InputError(
                f"A commit to {self._place} has deleted rows that have no ids, and they would count twice if "
                "they came back. Give the rows an `event_id` or `unique` fields. If the table only drops old "
                f"rows for good, set `source.deletes: expire`. Or to count the later rows as new, {_ACCEPT}."
            )
        return UnavailableError(f"Reading from {self._place} stopped: {root_cause(error)}. Run it again.")

    def close(self) -> None:
        """It holds no connection."""

    def _open(self, version: int | None = None) -> DeltaTable:
        if not has_table(self._place):
            raise InputError(f"source.table: there is no Delta table at {self._place}")
        try:
            return DeltaTable(str(self._place), version, storage_options(self._place))
        except DeltaError as error:
            raise InputError(f"source.table: cannot read {self._place}: {str(error)[:300]}") from None

    def _has_ids(self, table: DeltaTable) -> bool:
        fields = fields_in(_schema_of(table), self._deployment)
        unique = set(self._deployment.unique)
        return "event_id" in fields or bool(unique and unique <= fields)

    def _shape_of(self, table: DeltaTable) -> tuple[str, bool]:
        """Returns its schema, and whether to read its change feed.

        The feed gives the rows of an overwrite again, so it is safe only for rows with ids.
        """
        has_ids = self._has_ids(table)
        if has_ids and self._deployment.duplicates == "latest" and not _has_feed(table):
            raise InputError(
                f"Under `duplicates: latest`, {self._place} needs its property delta.enableChangeDataFeed, "
                "since only that gives its deletes and the order of its changes."
            )
        return table.schema().to_json(), has_ids and _has_feed(table)

    def _first_with_feed(self, table: DeltaTable) -> int | None:
        """Returns the version that began the feed, or None if the feed has all that is unread."""
        unread = range(self._next_version, table.version() + 1)
        if not (self._next_version and unread) or _has_feed(self._open(unread[0])):
            return None
        return unread[bisect_left(unread, True, key=lambda version: _has_feed(self._open(version)))]

    def _gap(self, table: DeltaTable, log: EventLog, head: Head) -> tuple[str, int] | None:
        """Says why the table does not continue where the log ends, and at which version it can go on."""
        wanted = self._next_version
        if self._key not in head.offsets:
            sql = f"SELECT 1 FROM events WHERE log_source = {sql_text(self._log_source)} LIMIT 1"
            if self._log_source in head.topic_ids or log.lake.query("events", sql):
                return f"{self._place} was made again, so it would be read whole", 0
        elif wanted > table.version() + 1:
            return f"{self._place} ends at version {table.version()}, before those read", table.version() + 1
        elif unread := wanted and table.version() + 1 - wanted:
            first = min(commit["version"] for commit in table.history(unread))
            if first > wanted:
                return f"versions {wanted} to {first - 1} of {self._place} expired unread", first
        return None


def _has_feed(table: DeltaTable) -> bool:
    return table.metadata().configuration.get("delta.enableChangeDataFeed", "").lower() == "true"


def _schema_of(table: DeltaTable) -> StructType:
    return StructType.fromJson(json.loads(table.schema().to_json()))
