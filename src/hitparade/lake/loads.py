"""Keeps the record of loaded files, without Spark."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass

from hitparade.core.clock import Instant
from hitparade.lake.reading import ReadableLake
from hitparade.lake.seals import Seal
from hitparade.lake.sql import sql_among, sql_instant
from hitparade.lake.tables import Lake
from hitparade.lake.withdrawals import read_withdrawals

_DIGEST_LISTS = ("extends", "repeats")


@dataclass(frozen=True)
class Load:
    """Describes one file of a `load`."""

    log_position: int
    log_source: str
    digest: str
    first_ts: Instant | None
    """This is None if no row could be read."""
    last_ts: Instant | None
    extends: tuple[str, ...] = ()
    """These are the digests of the earlier files that it holds whole. Their rows were not stored again."""
    repeats: tuple[str, ...] = ()
    """These are the digests of the earlier files that brought any of its rows."""

    @property
    def path(self) -> str:
        return self.log_source.removeprefix("file:")

    def is_sealed(self, seal: Seal | None) -> bool:
        """Tells whether retention has sealed any of its events."""
        if seal is None or self.first_ts is None:
            return False
        return self.log_position <= seal.mark.position and self.first_ts < seal.mark.as_of


def read_loads(lake: ReadableLake) -> list[Load]:
    """Returns the loads in order, less those that were taken back.

    Times are read as instants, since a stray one may fit no datetime.
    """
    times = ", ".join(f"{sql_instant(name)} AS {name}" for name in ("first_ts", "last_ts"))
    rows = lake.query("loads", f"SELECT * EXCEPT (first_ts, last_ts), {times} FROM loads")
    for row in rows:
        row |= {name: tuple(json.loads(row.get(name) or "[]")) for name in _DIGEST_LISTS}
    loads = [Load(**row) for row in rows]
    if (withdrawals := read_withdrawals(lake)).decisions:
        made = withdrawals.made()
        unmade = withdrawals.unmade()
        listed = lake.query("withdrawals", "SELECT * FROM withdrawals WHERE log_offset IS NULL")
        gone = {(row["log_position"], row["log_source"]) for row in listed if row["withdrawal"] in made}
        loads = [x for x in loads if x.log_position not in unmade]
        loads = [x for x in loads if (x.log_position, x.log_source) not in gone]
    return sorted(loads, key=lambda load: (load.log_position, load.log_source))


def record_loads(lake: Lake, loads: Iterable[Load]) -> None:
    rows = [asdict(x) | {name: json.dumps(getattr(x, name)) for name in _DIGEST_LISTS} for x in loads]
    if rows:
        lake.add_rows("loads", rows)


def with_versions(digests: Iterable[str], loads: list[Load]) -> list[Load]:
    """Returns the loads of these files, and of the shorter versions that hold their first rows."""
    wanted = set(digests)
    while more := {x for load in loads if load.digest in wanted for x in load.extends} - wanted:
        wanted |= more
    return [load for load in loads if load.digest in wanted]


def delete_withdrawn_loads(lake: Lake) -> None:
    """Deletes the loads that were taken back. The caller holds the batch lock, so none is being prepared."""
    stored = lake.query("loads", "SELECT log_position, log_source FROM loads")
    kept = {(load.log_position, load.log_source) for load in read_loads(lake)}
    gone: dict[int, list[str]] = {}
    for row in stored:
        if (row["log_position"], row["log_source"]) not in kept:
            gone.setdefault(row["log_position"], []).append(row["log_source"])
    for position, sources in gone.items():
        lake.writable("loads").delete(f"log_position = {position} AND {sql_among('log_source', sources)}")
