"""Finds the fields that the charts use, and that the latest events no longer have."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from hitparade.config.model import DELETED, REQUIRED_FIELDS
from hitparade.core.clock import Instant, format_instant
from hitparade.lake.catalog import listed_attributes
from hitparade.lake.read_only import ReadOnlyLake
from hitparade.lake.sql import sql_instant, sql_name

_LATEST_FILES = 16
_APPENDS_PER_FILE = 16
_UNLIKELY = 1e-6


def stopped_fields(lake: ReadOnlyLake) -> Iterator[str]:
    """Yields a problem for each such field.

    It reads the latest appends, and ever fewer of the earlier ones.
    """
    deployment = lake.deployment
    logged = {f.name.lower(): f.name for f in lake.open("events").schema().fields}
    exempt = {*REQUIRED_FIELDS, *listed_attributes(lake)}
    columns = {
        name: [sql_name(logged[n.lower()]) for n in lake.stored_names(name) if n.lower() in logged]
        for name in deployment.fields
        if name not in exempt and deployment.expects(name)
    }
    names = [name for name, stored in columns.items() if stored]
    if not names or not (sample := _sampled_positions(lake)):
        return
    if DELETED in logged:  # A delete may have nothing but its id.
        sample = f"({sample}) AND {DELETED} IS NULL"
    counts = ", ".join(
        f"count(CASE WHEN {' OR '.join(f'{c} IS NOT NULL' for c in columns[name])} THEN 1 END) AS n{number}"
        for number, name in enumerate(names)
    )
    arrival = f"min({sql_instant('arrived_at')}) AS arrival"
    rows = lake.query(
        "events",
        f"SELECT log_position, type, {arrival}, count(*) AS events, {counts} "
        f"FROM events WHERE {sample} GROUP BY log_position, type",
    )
    for number, name in enumerate(names):
        if (since := _stopped_since(rows, f"n{number}", by_type=name != "type")) is not None:
            time = format_instant(since)
            source = deployment.fields[name].source
            yield (
                f"no event has had {name} since {time}, though the charts use it: check that '{source}' is "
                f"its column, then run `hitparade reread --from {time}` or `hitparade load --replace`"
            )


def _sampled_positions(lake: ReadOnlyLake) -> str:
    files = pa.table(lake.open("events").get_add_actions(flatten=True))
    if "max.log_position" not in files.column_names:
        return ""
    ends = sorted(set(files["max.log_position"].drop_null().to_pylist()), reverse=True)
    older = (2**power for power in range(len(ends).bit_length()))
    chosen = {*ends[:_LATEST_FILES], *(ends[index - 1] for index in older), *ends[-1:]}
    return " OR ".join(f"log_position BETWEEN {end - _APPENDS_PER_FILE} AND {end}" for end in chosen)


def _stopped_since(rows: list[dict[str, Any]], count: str, *, by_type: bool) -> Instant | None:
    """Returns when the first sampled append without the field arrived, unless chance can explain its lack.

    An event is compared with earlier ones of its type: an install has no price, though a purchase has.
    """
    last = max((row["log_position"] for row in rows if row[count]), default=None)
    later = [row for row in rows if last is not None and row["log_position"] > last]
    tallies: dict[str | None, list[int]] = defaultdict(lambda: [0, 0, 0])
    for row in rows if later else ():
        tally = tallies[row["type"] if by_type else None]
        tally[0] += row[count]
        tally[1 if row["log_position"] <= last else 2] += row["events"]
    if any(_is_no_chance(*tally) for tally in tallies.values()):
        return int(min(row["arrival"] for row in later))
    return None


def _is_no_chance(with_value: int, earlier: int, later: int) -> bool:
    """Either every earlier event had it, or luck could hardly have left all the later ones without."""
    if not (with_value and later):
        return False
    return with_value == earlier or later * math.log1p(-with_value / (earlier + later)) < math.log(_UNLIKELY)
