"""Moderators' decisions. They are kept apart from the log, so they outlast any rebuild or replay of it."""

import hashlib
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from threading import Lock
from typing import NamedTuple

from cachetools import LRUCache, cached

from hitparade.clock import Instant, now, to_datetime, to_instant
from hitparade.errors import ParameterError
from hitparade.lake.tables import Lake
from hitparade.schemas.events import CLOCK_SKEW, LONGEST_KEY

FIELDS = {
    "hide": ("item_id",),
    "restore": ("item_id",),
    "void": ("event_id", "user_id"),
    "unvoid": ("event_id", "user_id"),
    "approve": ("event_id",),
}
"""That each action can name."""

ERASE, ERASED = "erase", "erased"
"""The decisions with which an erasure begins and ends. They name `sha256(FIELD)`."""

ERASABLE = ("user_id", "item_id")
MOST_IDS = 10_000


class Decision(NamedTuple):
    """On one id."""

    decision: int
    decided_at: Instant
    action: str
    field: str
    id: str
    who: str
    why: str


@dataclass(frozen=True)
class Moderation:
    decisions: Sequence[Decision] = ()

    @cached_property
    def hidden(self) -> frozenset[str]:
        return self.barred("item_id")

    @property
    def last(self) -> int:
        return self.decisions[-1].decision if self.decisions else 0

    @cached_property
    def last_void(self) -> int:
        return max((each.decision for each in self.decisions if each.field != "item_id"), default=0)

    @cached_property
    def last_restore(self) -> int:
        return max((each.decision for each in self.decisions if each.action == "restore"), default=0)

    def barred(self, field: str, up_to: int | None = None) -> frozenset[str]:
        """The ids that are hidden or void: now, or after that decision."""
        taken = (d for d in self.decisions if d.field == field and (up_to is None or d.decision <= up_to))
        latest = {each.id: each.action for each in taken if each.action != "approve"}
        return frozenset(name for name, action in latest.items() if action in ("hide", "void"))

    def approved(self, up_to: int | None = None) -> Mapping[str, Instant]:
        """When each event was last approved. A copy that arrives after that may say anything, so it waits."""
        taken = (d for d in self.decisions if d.action == "approve")
        return {each.id: each.decided_at for each in taken if up_to is None or each.decision <= up_to}

    @cached_property
    def erased(self) -> Mapping[str, Mapping[str, Instant]]:
        """By field, the hashes of erased ids, and the latest `ts` that their events can have had."""
        return _erasures(each for each in self.decisions if each.action == ERASE)

    def erasing(self, up_to: int | None = None) -> Mapping[str, Mapping[str, Instant]]:
        """Of those, the ones whose events may still be in the log: now, or after that decision."""
        taken = (d for d in self.decisions if d.action in (ERASE, ERASED))
        latest = {(d.field, d.id): d for d in taken if up_to is None or d.decision <= up_to}
        return _erasures(each for each in latest.values() if each.action == ERASE)


def _erasures(decisions: Iterable[Decision]) -> dict[str, dict[str, Instant]]:
    found: dict[str, dict[str, Instant]] = {}
    for each in decisions:
        found.setdefault(each.field.removeprefix("sha256(")[:-1], {})[each.id] = each.decided_at + CLOCK_SKEW
    return found


def id_hashes(ids: Iterable[str]) -> list[str]:
    """Also of each decomposed, as a reject may spell it."""
    forms = (form for each in ids for form in (each, unicodedata.normalize("NFD", each)))
    return [hashlib.sha256(form.encode()).hexdigest() for form in dict.fromkeys(forms)]


def read_moderation(lake: Lake) -> Moderation:
    return _read(lake, identity) if (identity := lake.identity("moderation")) else Moderation()


def record_decision(lake: Lake, action: str, field: str, ids: Collection[str], who: str, why: str) -> int:
    """Returns its number. `ids` are as an event's would be read."""
    if not 0 < len(ids) <= MOST_IDS:
        raise ParameterError(f"a decision takes from 1 to {MOST_IDS:,} ids", field)
    for name, text in {"who": who, "why": why}.items():
        if not 0 < len(text.strip()) <= LONGEST_KEY:
            raise ParameterError(f"{name} must have from 1 to {LONGEST_KEY:,} characters", name)
    with lake.lock("moderation"):
        number = read_moderation(lake).last + 1
        decided = {
            "decision": number,
            "decided_at": to_datetime(now()),
            "who": who.strip(),
            "why": why.strip(),
        }
        lake.add_rows(
            "moderation", [decided | {"action": action, "field": field, "id": x} for x in dict.fromkeys(ids)]
        )
    return number


def record_erasure(lake: Lake, action: str, field: str, hashes: Sequence[str], who: str) -> None:
    for first in range(0, len(hashes), MOST_IDS):
        record_decision(lake, action, f"sha256({field})", hashes[first : first + MOST_IDS], who, "erasure")


@cached(LRUCache(4), key=lambda _, identity: identity, lock=Lock())
def _read(lake: Lake, identity: str) -> Moderation:
    rows = (row | {"decided_at": to_instant(row["decided_at"])} for row in lake.rows("moderation"))
    return Moderation(sorted(Decision._make(row[name] for name in Decision._fields) for row in rows))
