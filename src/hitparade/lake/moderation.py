"""Stores moderators' decisions. They are kept apart from the log, so they outlast any rebuild of it."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from threading import Lock
from typing import NamedTuple

from cachetools import LRUCache, cached

from hitparade.core.clock import Instant, now, to_datetime, to_instant
from hitparade.core.errors import ParameterError
from hitparade.lake.people import (
    ERASABLE,
    FOREVER,
    Erased,
    id_hash,
    logged_event_id,
    person_hashes,
    without_ids,
)
from hitparade.lake.reading import ReadableLake
from hitparade.lake.tables import Lake
from hitparade.schemas.events import CLOCK_SKEW, LONGEST_KEY

FIELDS = {
    "hide": ("item_id",),
    "restore": ("item_id",),
    "void": ("event_id", "user_id"),
    "unvoid": ("event_id", "user_id"),
    "approve": ("event_id",),
    "refuse": ("event_id",),
}
"""These are the fields that each action can name."""

ERASE = "erase"
ERASED = "erased"
"""An erasure begins and ends with these two decisions. They name `sha256(FIELD)`."""

LIFTS = ("unvoid", "restore")
"""On an erased person, these also let their later events in."""

MOST_IDS = 10_000


class Decision(NamedTuple):
    """Holds a decision on one id. A decision on several ids has one of these for each."""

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

    def items_decided_after(self, decision: int) -> frozenset[str]:
        later = takewhile(lambda each: each.decision > decision, reversed(self.decisions))
        return frozenset(each.id for each in later if each.field == "item_id")

    def barred(self, field: str, up_to: int | None = None) -> frozenset[str]:
        """Returns the ids that are hidden or void, at present or just after the decision `up_to`."""
        taken = (d for d in self.decisions if d.field == field and (up_to is None or d.decision <= up_to))
        latest = {each.id: each.action for each in taken if each.action not in ("approve", "refuse")}
        return frozenset(name for name, action in latest.items() if action in ("hide", "void"))

    def voided(self, up_to: int | None = None) -> dict[str, frozenset[str]]:
        """Returns the void ids by field. An event is void if any of its fields holds one of them."""
        return {field: self.barred(field, up_to) for field in FIELDS["void"]}

    def approved(self, up_to: int | None = None) -> Mapping[str, Instant]:
        """Returns when each event was last approved. A later copy may say anything, so it is held again."""
        taken = (d for d in self.decisions if d.action == "approve")
        return {each.id: each.decided_at for each in taken if up_to is None or each.decision <= up_to}

    @cached_property
    def erased(self) -> Erased:
        """An erasure reaches every later event too, until a decision lifts it."""
        return _erasures(self.decisions)

    @cached_property
    def kept_out(self) -> Erased:
        """Returns the erased people of whom nothing may be stored, since no decision has let them back."""
        found = {
            field: {each: FOREVER for each, time in until.items() if time == FOREVER}
            for field, until in self.erased.items()
        }
        return {field: until for field, until in found.items() if until}

    def erasing(self, up_to: int | None = None) -> Erased:
        """Returns the erasures that are unfinished, at present or just after the decision `up_to`."""
        taken = (d for d in self.decisions if d.action in (ERASE, ERASED))
        latest = {(d.field, d.id): d for d in taken if up_to is None or d.decision <= up_to}
        return _erasures(each for each in latest.values() if each.action == ERASE)


def _erasures(decisions: Iterable[Decision]) -> Erased:
    found: dict[str, dict[str, Instant]] = {}
    last_possible: dict[tuple[str, str], Instant] = {}
    for each in decisions:
        field = each.field.removeprefix("sha256(")[:-1]
        key = (each.field, each.id)
        if each.action == ERASE and field == "event_id":
            found.setdefault(field, {})[each.id] = each.decided_at + CLOCK_SKEW
        elif each.action == ERASE:
            found.setdefault(field, {})[each.id] = FOREVER
            last_possible[key] = each.decided_at + CLOCK_SKEW
        elif each.action in LIFTS and key in last_possible:
            # The events that were erased stay out, however often they are sent again.
            found[field][each.id] = min(last_possible.pop(key), each.decided_at)
    return found


def hashed_field(field: str) -> str:
    return f"sha256({field})"


def read_moderation(lake: ReadableLake) -> Moderation:
    return _read(lake, identity) if (identity := lake.identity("moderation")) else Moderation()


def record_decision(lake: Lake, action: str, field: str, ids: Collection[str], who: str, why: str) -> int:
    """Stores a decision and returns its number. The `ids` are spelled as the event log would hold them."""
    if not 0 < len(ids) <= MOST_IDS:
        raise ParameterError(f"a decision takes from 1 to {MOST_IDS:,} ids", field)
    for name, text in {"who": who, "why": why}.items():
        if not 0 < len(text.strip()) <= LONGEST_KEY:
            raise ParameterError(f"{name} must have from 1 to {LONGEST_KEY:,} characters", name)
    with lake.lock("moderation"):
        moderation = read_moderation(lake)
        if hashes := {each for until in moderation.kept_out.values() for each in until}:
            who = without_ids(who, hashes)
            why = without_ids(why, hashes)
        return _record(lake, action, _subjects(lake, moderation, action, field, ids), who, why)


def record_erasure(lake: Lake, action: str, hashes: Mapping[str, Collection[str]], who: str) -> None:
    """Records the beginning or the end of an erasure. `hashes` holds the hashed ids by field."""
    if subjects := [(hashed_field(field), each) for field, own in hashes.items() for each in own]:
        with lake.lock("moderation"):
            _record(lake, action, subjects, who, "erasure")


def _subjects(
    lake: ReadableLake, moderation: Moderation, action: str, field: str, ids: Iterable[str]
) -> list[tuple[str, str]]:
    """Returns the field and id of each row of a decision. An erased person is named by their hashes."""
    kept_out = moderation.kept_out
    if field == "event_id":
        return [(field, logged_event_id(each, kept_out, lake.deployment)) for each in ids]
    if field not in ERASABLE or field not in kept_out:
        return [(field, each) for each in ids]
    erased = {each for each in ids if id_hash(each) in kept_out[field]}
    unfinished = moderation.erasing().get(field, {})
    if action in LIFTS and any(id_hash(each) in unfinished for each in erased):
        raise ParameterError(
            "this person's erasure is unfinished: run `hitparade erase --resume` first", field
        )
    # A ban that still stands under the id itself can be lifted only under it.
    unnamed = erased - moderation.barred(field)
    hashes = person_hashes(field, sorted(erased), lake.deployment)
    return [
        *((field, each) for each in ids if each not in unnamed),
        *((hashed_field(name), each) for name, own in hashes.items() for each in own),
    ]


def _record(lake: Lake, action: str, subjects: Iterable[tuple[str, str]], who: str, why: str) -> int:
    number = read_moderation(lake).last + 1
    decided = {
        "decision": number,
        "decided_at": to_datetime(now()),
        "action": action,
        "who": who.strip(),
        "why": why.strip(),
    }
    lake.add_rows("moderation", [decided | {"field": field, "id": x} for field, x in dict.fromkeys(subjects)])
    return number


@cached(LRUCache(4), key=lambda _, identity: identity, lock=Lock())
def _read(lake: ReadableLake, identity: str) -> Moderation:
    rows = (row | {"decided_at": to_instant(row["decided_at"])} for row in lake.rows("moderation"))
    return Moderation(sorted(Decision._make(row[name] for name in Decision._fields) for row in rows))
