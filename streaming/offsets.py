"""Decides where to resume reading Kafka, by the event log's own record and not by Spark's checkpoint."""

from collections.abc import Mapping

from hitparade.core.clock import Instant
from hitparade.core.console import counted, note, warn
from hitparade.core.errors import HitparadeError
from hitparade.lake.log import EventLog, Head
from hitparade.lake.seals import whole_since
from hitparade.lake.sql import sql_instant, sql_text
from hitparade.lake.tables import Lake
from hitparade.runtime.kafka import Broker, Partition


def resume_offsets(
    log: EventLog, broker: Broker, partitions: list[Partition], starts: Mapping[str, int], accept_gap: bool
) -> tuple[dict[Partition, int], Head | None]:
    """Returns the offsets to read from, and the head of the append that records them if they needed one.

    It refuses to pass over messages that Kafka no longer has, unless the user accepts that. `starts` is for
    topics that the log has no offset of. A known topic's new partition is read whole.
    """
    head = log.head()
    gaps = {partition: gap for partition in partitions if (gap := _gap(partition, head))}
    known = {_topic(source) for source in head.offsets}
    chosen = {
        p: max(starts[p.log_source], p.first_offset)
        for p in partitions
        if p.topic not in known and p.log_source in starts
    }
    offsets = {
        p: p.first_offset if p in gaps else head.offsets.get(p.log_source, p.first_offset) for p in partitions
    } | chosen
    if gaps:
        if not accept_gap:
            require_no_gap(partitions, head)
        for partition in (p for p in gaps if _is_cut_back(p, head)):
            # New messages have taken the offsets of the lost ones. They are those dated after the last read.
            offsets |= broker.offsets_at([partition], _last_read(log.lake, partition))
        warn(f"carrying on past a gap: {'; '.join(dict.fromkeys(gaps.values()))}")
    # The offsets are stored before any message comes, or a restart would choose a later start.
    recorded = None
    if gaps or chosen:
        ids = topic_ids(partitions)
        others = {source: offset for source, offset in head.offsets.items() if _topic(source) not in ids}
        recorded = log.set_offsets(
            others | {p.log_source: o for p, o in offsets.items()}, {**head.topic_ids, **ids}
        )
    if passed_over := sum(offset - p.first_offset for p, offset in chosen.items()):
        note(f"kafka.start passes over {counted(passed_over, 'earlier message')}.")
    return offsets, recorded


def require_no_gap(partitions: list[Partition], head: Head) -> None:
    if gaps := dict.fromkeys(filter(None, (_gap(partition, head) for partition in partitions))):
        raise HitparadeError(
            f"Kafka does not continue where the event log ends: {'; '.join(gaps)}. Load the missing events "
            "from files if you have them, then run `hitparade stream --accept-gap` to read what Kafka holds."
        )


def _topic(log_source: str) -> str:
    return log_source.split(":")[1]


def topic_ids(partitions: list[Partition]) -> dict[str, str]:
    return {partition.topic: partition.topic_id for partition in partitions}


def _gap(partition: Partition, head: Head) -> str | None:
    name = partition.name
    wanted = head.offsets.get(partition.log_source)
    if _is_remade(partition, head):
        return f"the topic {partition.topic} was deleted and made again, or this is another Kafka"
    if wanted is not None and wanted < partition.first_offset:
        return f"offsets {wanted} to {partition.first_offset - 1} of {name} expired unread"
    if _is_cut_back(partition, head):
        return f"{name} ends at offset {partition.end_offset}, and the log has read up to {wanted}"
    return None


def _is_remade(partition: Partition, head: Head) -> bool:
    return head.topic_ids.get(partition.topic, partition.topic_id) != partition.topic_id


def _is_cut_back(partition: Partition, head: Head) -> bool:
    """Says whether Kafka has lost the partition's end, as when it elects a leader that was behind."""
    return (
        not _is_remade(partition, head) and head.offsets.get(partition.log_source, 0) > partition.end_offset
    )


def _last_read(lake: Lake, partition: Partition) -> Instant:
    """Returns when the partition's last event arrived. Loads and other partitions move the log's own time."""
    rows = lake.query(
        "events",
        f"SELECT {sql_instant('arrived_at')} AS arrival FROM events "
        f"WHERE log_source = {sql_text(partition.log_source)} ORDER BY log_offset DESC, arrived_at LIMIT 1",
    )
    return rows[0]["arrival"] if rows else whole_since(lake) or 0
