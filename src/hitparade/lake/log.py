"""Appends to the event log and to its quarantine, which holds the rows that could not be read.

An append is one Delta commit. Its rows get the next position, and the same commit records how far
Kafka has been read. So the events and the offsets cannot disagree, whenever a writer dies.

The quarantine is written first, with that position as its note. If the log's commit does not follow, the next
append undoes the write.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import asdict, replace

from delta import DeltaTable
from deltalake import Transaction
from deltalake.exceptions import CommitFailedError
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from hitparade.core.clock import Instant
from hitparade.core.errors import HitparadeError
from hitparade.lake.arrow_files import write_files
from hitparade.lake.data_files import DataFile
from hitparade.lake.deliveries import Deliveries
from hitparade.lake.erased import storable
from hitparade.lake.erased_rejects import without_erased_rejects
from hitparade.lake.file_commits import additions, file_destination
from hitparade.lake.frames import as_rows_of, changing, read_table, save, table_writer
from hitparade.lake.head import TRANSACTION, Head, last_position, noted_head, position_in
from hitparade.lake.reading import ReadableLake
from hitparade.lake.tables import Lake
from hitparade.lake.withdrawals import close_withdrawals, open_withdrawal, read_withdrawals
from hitparade.ranking.arrow_rows import ArrowRows

__all__ = ["REJECT", "TRANSACTION", "EventLog", "Head"]

REJECT = ["log_position", "log_source", "log_offset"]
"""These columns tell the rows of the quarantine apart. The elements of one message differ only in `raw`."""

_ROWS_PER_FILE = 500_000


class EventLog:
    def __init__(self, spark: SparkSession, lake: Lake) -> None:
        self._spark = spark
        self.lake = lake

    def read(self) -> DataFrame:
        return read_table(self._spark, self.lake, "events")

    def head(self) -> Head:
        return read_head(self._spark, self.lake)

    def append(self, deliveries: Deliveries) -> Head:
        """Appends deliveries that came from files."""
        with self.lake.lock("log"):
            old = self.head()
            position = old.position + 1
            last_arrival = max(old.last_arrival, deliveries.arrival)
            new = replace(old, position=position, last_arrival=last_arrival)
            self._undo_uncommitted(position)
            self._quarantine(deliveries, position)
            self._commit(deliveries.events, deliveries.count, new)
            return new

    def append_files(self, head: Head, events: Sequence[DataFile], rejects: Sequence[DataFile]) -> None:
        """Commits written files. The caller has held the `log` lock since it chose their position."""
        self._undo_uncommitted(head.position)
        self._quarantine_files(rejects, head.position)
        self._commit_files(events, head)

    def append_replacement(self, deliveries: Deliveries | None) -> int:
        """Opens a withdrawal, and returns its position. Readers leave the rows out until it is decided."""
        with self.lake.lock("log"):
            old = self.head()
            new = replace(old, position=old.position + 1)
            self._undo_uncommitted(new.position)
            open_withdrawal(self.lake, new.position)
            if deliveries is None:
                self._commit_files([], new)
            else:
                self._quarantine(deliveries, new.position)
                last_arrival = max(old.last_arrival, deliveries.arrival)
                self._commit(deliveries.events, deliveries.count, replace(new, last_arrival=last_arrival))
            return new.position

    def append_replayed(self, events: DataFrame, count: int, arrival: Instant, verdicts: DataFrame) -> None:
        """Moves rejects into the log: marks them, commits their events, and only then removes them.

        `verdicts` has a row for each reject that was read again: the columns of `REJECT`, its `old_raw`,
        and its `reason`, `raw` and `message` as they are now. With no reason, it leaves the quarantine.
        """
        span = F.min("log_position"), F.max("log_position")
        ((first, last, leaving),) = verdicts.agg(*span, F.count_if(F.isnull("reason"))).collect()
        with self.lake.lock("log"):
            old = self.head()
            position = old.position + 1
            self._undo_uncommitted(position)
            if first is not None:
                self._record_verdicts(verdicts, f"log_position BETWEEN {first} AND {last}", position)
            new = replace(old, position=position)
            if count:
                self._commit(events, count, replace(new, last_arrival=max(old.last_arrival, arrival)))
            elif leaving:
                self._commit_files([], new)
        if leaving:
            self.drop_replayed_rejects()

    def drop_replayed_rejects(self) -> None:
        with self.lake.lock("log"), self._changing_quarantine() as quarantine:
            quarantine.delete(F.col("replayed_in") <= last_position(self.lake))

    def set_offsets(self, offsets: Mapping[str, int], topic_ids: Mapping[str, str]) -> Head:
        """Records where to read from next, with no events."""
        with self.lake.lock("log"):
            return self._append_nothing(replace(self.head(), offsets=offsets, topic_ids=topic_ids))

    def new_position(self, latest_arrival: Instant | None = None) -> Head:
        """Ends the log at a position that no run has covered. `latest_arrival` takes back a fast clock's."""
        with self.lake.lock("log"):
            head = self.head()
            arrival = head.last_arrival if latest_arrival is None else min(head.last_arrival, latest_arrival)
            return self._append_nothing(replace(head, last_arrival=arrival))

    def _append_nothing(self, head: Head) -> Head:
        new = replace(head, position=head.position + 1)
        self.append_files(new, [], [])
        return new

    def _quarantine_files(self, files: Sequence[DataFile], position: int) -> None:
        if files:
            with self._in_sole_charge(position):
                self.lake.commit("quarantine", additions(self.lake, "quarantine", files), str(position))

    def _commit_files(self, files: Sequence[DataFile], head: Head) -> None:
        actions = additions(self.lake, "events", files)
        with self._in_sole_charge(head.position), self.lake.kept("events").handle():
            if last_position(self.lake) != head.position - 1:
                raise self._dropped()
            transactions = [Transaction(TRANSACTION, head.position)]
            note = json.dumps(asdict(head))
            self.lake.commit("events", actions, note, transactions, {position_in: head.position})

    def _commit(self, events: DataFrame, count: int, head: Head) -> None:
        events = storable(events, self.lake)
        rows = events.withColumn("log_position", F.lit(head.position).cast("long"))
        rows = as_rows_of(rows.coalesce(count // _ROWS_PER_FILE + 1), self.lake, "events")
        self._commit_files(write_files(ArrowRows.of(rows), file_destination(self.lake, "events")), head)

    @contextmanager
    def _in_sole_charge(self, position: int) -> Iterator[None]:
        """Explains a commit that fails because another writer has taken the lease or the position."""
        try:
            yield
        except CommitFailedError as error:
            self.lake.require_turn("events")
            if last_position(self.lake) < position:
                raise
            raise self._dropped() from error

    def _dropped(self) -> HitparadeError:
        return HitparadeError(
            f"Another writer appended to {self.lake.path('events')} without taking its lock, so this "
            "append was dropped. Run the command again, with the lake on a file system that has locks."
        )

    def _quarantine(self, deliveries: Deliveries, position: int) -> None:
        """Stores the rejects. This precedes the commit that moves the offsets, so that none is lost."""
        if deliveries.rejected:
            rejects = deliveries.rejects.withColumn("log_position", F.lit(position).cast("long"))
            rejects = without_erased_rejects(rejects, self.lake)
            writer = table_writer(rejects.coalesce(1), self.lake, "quarantine").mode("append")
            save(writer.option("userMetadata", position), self.lake, "quarantine")

    def _record_verdicts(self, verdicts: DataFrame, span: str, position: int) -> None:
        changing = ("reason", "raw", "message")
        text = F.coalesce("old_raw", F.lit("")).alias("_text")
        news = verdicts.select(*REJECT, text, F.struct(*changing).alias("_new"))
        stored = read_table(self._spark, self.lake, "quarantine").where(span)
        is_unreadable = F.col("_new.reason").isNotNull()
        rows = stored.withColumn("_text", F.coalesce("raw", F.lit(""))).join(news, [*REJECT, "_text"], "left")
        rows = rows.withColumns(
            {name: F.when(is_unreadable, F.col(f"_new.{name}")).otherwise(F.col(name)) for name in changing}
        )
        mark = F.when(F.col("_new").isNotNull() & ~is_unreadable, F.lit(position).cast("long"))
        rows = rows.withColumn("replayed_in", F.coalesce("replayed_in", mark))
        writer = table_writer(rows, self.lake, "quarantine").mode("overwrite")
        save(writer.options(replaceWhere=span, userMetadata=position), self.lake, "quarantine")

    def _changing_quarantine(self) -> AbstractContextManager[DeltaTable]:
        return changing(self._spark, self.lake, "quarantine")

    def _undo_uncommitted(self, position: int) -> None:
        """Undoes what a writer that died had prepared, as the position is about to mean another append."""
        close_withdrawals(self.lake, [x for x in read_withdrawals(self.lake).unmade() if x >= position])
        if int(self.lake.last_note("quarantine") or 0) >= position:
            with self._changing_quarantine() as quarantine:
                quarantine.delete(F.col("log_position") >= position)
            with self._changing_quarantine() as quarantine:
                quarantine.update(F.col("replayed_in") >= position, {"replayed_in": F.lit(None)})


def read_head(spark: SparkSession, lake: ReadableLake) -> Head:
    return noted_head(lake) or _head_from_rows(spark, lake, last_position(lake))


def _head_from_rows(spark: SparkSession, lake: ReadableLake, position: int) -> Head:
    """Works the head out from the rows, for a log whose last commit another tool has dropped."""
    columns = ["log_source", "log_offset", "log_position", "arrived_at"]
    events, rejects = (read_table(spark, lake, table).select(columns) for table in ("events", "quarantine"))
    rows = events.union(rejects).where(F.col("log_position") <= position)
    ends = rows.groupBy("log_source").agg(F.max("log_offset"), F.max(F.unix_micros("arrived_at"))).collect()
    return Head(
        position=position,
        last_arrival=max((arrival for _, _, arrival in ends), default=0),
        offsets={source: offset + 1 for source, offset, _ in ends if source.startswith("kafka:")},
    )
