"""Defines `retention`, which says how long the nightly run keeps what."""
# ruff: noqa: RUF009

from dataclasses import dataclass
from typing import Annotated, TypeAlias

from hitparade.config.markers import ReadAs, rule
from hitparade.config.section import Section, default
from hitparade.config.values import Text, TimeLength, read_lifetime
from hitparade.core.clock import DAY, HOUR, Duration


def _read_age(text: str) -> Duration | None:
    if text == "forever":
        return None
    if (age := read_lifetime(text)) < DAY:
        raise ValueError(
            f"'{text}' is less than 1d, the shortest retention. Write days or weeks: 6 months are 183d"
        )
    return age


_Age: TypeAlias = Annotated[Duration | None, ReadAs(Text, _read_age)]
_HOUR_TO_WEEK = rule(
    lambda age: HOUR <= age <= 7 * DAY,
    "expected 1h to 7d: running jobs need the hour, and Delta forgets a file after the week",
)


@dataclass(frozen=True)
class RetentionSettings(Section):
    events: _Age = default("forever")
    """Events are kept this long, by their `ts`."""
    snapshots: _Age = default("forever")
    """Snapshots and restatements are kept this long. Final boards always stay."""
    quarantine: _Age = default("forever")
    """Rejects are kept this long after their arrival."""
    versions: Annotated[TimeLength, _HOUR_TO_WEEK] = default("1d")
    """A file stays this long after it has left its table, for the readers that began before."""
