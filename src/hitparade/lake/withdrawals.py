"""Keeps track of withdrawals, which take deliveries back and may replace them. It needs no Spark.

A withdrawal is known by the log position of its append, which is empty if nothing replaces the deliveries.
The table `withdrawals` lists the deliveries, and one decision in `moderation` makes the swap. Under an
earlier revision the append is left out of the log, and under a later one the listed deliveries are. So no
board ever counts both. The list is deleted last, after the rows that it names.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from hitparade.lake.moderation import read_moderation, record_decision
from hitparade.lake.reading import ReadableLake
from hitparade.lake.tables import Lake
from hitparade.schemas.events import LONGEST_KEY

UNLOAD = "unload"

ORIGIN = ["log_position", "log_source", "log_offset"]
"""These columns name a delivery or a reject. With a null offset, they name a row of `loads`."""


@dataclass(frozen=True)
class Withdrawals:
    """Holds the withdrawals that are not finished."""

    decisions: Mapping[int, int | None]
    """Maps each position to its decision, which is None during preparation and if that command died."""

    def made(self, up_to: int | None = None) -> list[int]:
        """Returns the positions of those in effect, at present or just after the decision `up_to`."""
        decided = {position: number for position, number in self.decisions.items() if number}
        return sorted(position for position, number in decided.items() if up_to is None or number <= up_to)

    def unmade(self, up_to: int | None = None) -> list[int]:
        return sorted(self.decisions.keys() - set(self.made(up_to)))


def read_withdrawals(lake: ReadableLake) -> Withdrawals:
    if not lake.has("withdrawals") or not lake.size("withdrawals"):
        return Withdrawals({})
    rows = lake.query("withdrawals", "SELECT DISTINCT withdrawal FROM withdrawals")
    decided = {int(d.id): d.decision for d in read_moderation(lake).decisions if d.action == UNLOAD}
    return Withdrawals({row["withdrawal"]: decided.get(row["withdrawal"]) for row in rows})


def replacing_decisions(lake: ReadableLake) -> set[int | None]:
    """Returns the decisions of the unfinished withdrawals that put other events in place."""
    if not (decisions := read_withdrawals(lake).decisions):
        return set()
    query = f"SELECT DISTINCT log_position FROM events WHERE log_position IN ({_listed(decisions)})"
    return {decisions[row["log_position"]] for row in lake.query("events", query)}


def open_withdrawal(lake: Lake, position: int) -> None:
    """Makes readers leave out the append at that position, until the withdrawal is decided."""
    lake.add_rows("withdrawals", [{"withdrawal": position}])


def decide_withdrawal(lake: Lake, position: int, who: str, why: str) -> None:
    record_decision(lake, UNLOAD, "log_position", [str(position)], who, why[:LONGEST_KEY])


def close_withdrawals(lake: Lake, positions: Collection[int]) -> None:
    if positions:
        lake.writable("withdrawals").delete(f"withdrawal IN ({_listed(positions)})")


def in_effect_sql(lake: ReadableLake, table: str, up_to: int | None = None) -> str:
    """Stands for `events` or `quarantine` after FROM, in a query that can also read `withdrawals`."""
    withdrawals = read_withdrawals(lake)
    if not withdrawals.decisions:
        return table
    is_same = " AND ".join(f"stored.{name} = gone.{name}" for name in ORIGIN)
    return f"""(
        SELECT stored.* FROM {table} stored LEFT ANTI JOIN (
            SELECT * FROM withdrawals WHERE withdrawal IN ({_listed(withdrawals.made(up_to))})
        ) gone ON {is_same}
        WHERE stored.log_position NOT IN ({_listed(withdrawals.unmade(up_to))})
    ) AS {table}"""


def _listed(positions: Collection[int]) -> str:
    """SQL has no empty list, and no append has the position 0."""
    return ", ".join(map(str, positions)) or "0"
