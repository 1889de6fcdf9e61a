"""Measures how far the event log is behind Kafka."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from hitparade.core.clock import MINUTE, Duration, format_duration, now
from hitparade.core.console import counted
from hitparade.runtime.kafka import Broker, FirstMessage, Partition

_MOST_LAG = 5 * MINUTE


class OpenTransaction(NamedTuple):
    """Nothing in its partition is read from its first offset on, until it ends."""

    partition: Partition
    offset: int
    age: Duration


class Lag(NamedTuple):
    messages: int
    age: Duration
    """This is the age of the first unread message, by Kafka's timestamp."""
    transactions: tuple[OpenTransaction, ...] = ()

    def problems(self) -> Iterator[str]:
        if self.age > _MOST_LAG:
            yield (
                f"Kafka lag is {format_duration(self.age)}, with {counted(self.messages, 'message')} unread: "
                "run `hitparade stream`, or give it more cores if it is running"
            )
        if stalled := [each for each in self.transactions if each.age > _MOST_LAG]:
            partition, offset, age = max(stalled, key=lambda each: each.age)
            others = f" and {counted(len(stalled) - 1, 'other')}" if stalled[1:] else ""
            yield (
                f"an open transaction has held back {partition.name}{others} for {format_duration(age)}: "
                "have its producer commit or abort, or if that is gone, run `kafka-transactions.sh "
                f"--bootstrap-server SERVER abort --topic {partition.topic} --partition {partition.number} "
                f"--start-offset {offset}`"
            )


def measure_lag(broker: Broker, read: Mapping[str, int]) -> Lag:
    """`read` has the log's next offset, by `log_source`."""
    partitions = broker.existing_partitions()
    known = {partition.topic for partition in partitions if partition.log_source in read}
    unknown = [partition for partition in partitions if partition.topic not in known]
    offsets = {**(broker.start_offsets(unknown) if unknown else {}), **read}
    starts = {p: max(offsets.get(p.log_source, 0), p.first_offset) for p in partitions}
    if not (behind := [p for p in partitions if starts[p] < p.end_offset]):
        return Lag(0, 0)
    readable_ends = broker.offsets_at(behind, None)
    readable = broker.first_messages({p: range(starts[p], readable_ends[p]) for p in behind})
    held = broker.first_messages(
        {p: range(max(starts[p], readable_ends[p]), p.end_offset) for p in behind}, "read_uncommitted"
    )
    messages = sum(max(0, p.end_offset - first.offset) for p, first in (held | readable).items())
    age = max(map(_age, [*readable.values(), *held.values()]), default=0)
    transactions = (OpenTransaction(p, readable_ends[p], _age(first)) for p, first in held.items())
    return Lag(messages, age, tuple(transactions) if broker.isolation_level == "read_committed" else ())


def _age(message: FirstMessage) -> Duration:
    return 0 if message.sent is None else max(0, now() - message.sent)
