"""Says what the intake's query needs of the place that it reads: Kafka's topics, or a Delta table."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

from pyspark.sql import DataFrame, SparkSession

from hitparade.lake.log import EventLog, Head


class Resumption(NamedTuple):
    start: Head
    """This has the offsets to read from, and the ids of what they are offsets in."""
    recorded: Head | None = None
    """This is the head of the append that has recorded them, if they needed one."""


class Upstream(Protocol):
    def resume(self, log: EventLog, accept_gap: bool, starts: Mapping[str, int] | None) -> Resumption:
        """Decides where the next query begins. The other methods are about that query."""

    def messages(self, spark: SparkSession) -> DataFrame:
        """Returns the stream of `_value`, `_key`, `log_source`, `log_offset` and `_sent`.

        Messages that have no offset have an `_order`, by which they count as earlier or later.
        """

    def ends(self, written: Any) -> dict[str, int]:
        """Reads where a micro-batch ends from the JSON that Spark has written down for it."""

    def is_outdated(self, log: EventLog) -> bool:
        """Says whether the query has read all that it can, so that another must go on."""

    def read_otherwise(
        self, spark: SparkSession, error: Exception, starts: Mapping[str, int], ends: Mapping[str, int]
    ) -> DataFrame | None:
        """Returns the messages of a micro-batch that failed, if there is another way to read them."""

    def require_same(self, log: EventLog) -> None:
        """Raises if what a micro-batch has just read is not what the query began in."""

    def explain(self, log: EventLog, error: Exception | None) -> Exception | None:
        """Returns what to raise for a query that Spark has ended, or None if a new one will do.

        With no `error`, the query is ended for a reason of our own.
        """

    def close(self) -> None: ...
