"""Reads `retention`: how long the nightly run keeps what."""

from dataclasses import dataclass

from hitparade.config.node import Node
from hitparade.core.clock import DAY, HOUR, Duration


@dataclass(frozen=True)
class RetentionSettings:
    """None keeps everything."""

    events: Duration | None
    snapshots: Duration | None
    quarantine: Duration | None
    versions: Duration
    """How long a file stays after it has left its table, for the readers that began before."""


def read_retention(node: Node) -> RetentionSettings:
    section = node.section(("events", "snapshots", "quarantine", "versions"))
    events, snapshots, quarantine = (
        _read_age(section.get(table, "forever")) for table in ("events", "snapshots", "quarantine")
    )
    versions = section.get("versions", "1d")
    if not HOUR <= versions.duration() <= 7 * DAY:
        versions.refuse(
            "expected 1h to 7d: running jobs need the hour, and Delta forgets a file after the week"
        )
    return RetentionSettings(events, snapshots, quarantine, versions.duration())


def _read_age(node: Node) -> Duration | None:
    if node.text() == "forever":
        return None
    if (age := node.lifetime()) < DAY:
        node.refuse(
            f"'{node.text()}' is less than 1d, the shortest retention. Write days or weeks: 6 months are 183d"
        )
    return age
