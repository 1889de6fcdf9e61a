"""How far the event log is behind Kafka."""

from collections.abc import Mapping
from typing import NamedTuple

from hitparade.broker import Broker
from hitparade.clock import Duration, now


class Lag(NamedTuple):
    messages: int
    age: Duration
    """Of the first unread message, by Kafka's timestamp."""


def measure_lag(broker: Broker, read: Mapping[str, int]) -> Lag:
    """`read` has the log's next offset, by `log_source`."""
    partitions = broker.existing_partitions()
    known = {partition.topic for partition in partitions if partition.log_source in read}
    unknown = [partition for partition in partitions if partition.topic not in known]
    offsets = {**(broker.start_offsets(unknown) if unknown else {}), **read}
    starts = {p: max(offsets.get(p.log_source, 0), p.first_offset) for p in partitions}
    waiting = broker.first_messages({p: start for p, start in starts.items() if start < p.end_offset})
    oldest = min((time for _, time in waiting.values()), default=now())
    return Lag(sum(p.end_offset - offset for p, (offset, _) in waiting.items()), max(0, now() - oldest))
