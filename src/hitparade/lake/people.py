"""Makes what the lake keeps of an erased person: a hash of the id, and a stand-in to write in its place."""

import hashlib
import re
import unicodedata
from collections.abc import Container, Iterable, Mapping
from typing import TypeAlias

from hitparade.config.model import Deployment, Field
from hitparade.core.clock import Instant

Erased: TypeAlias = Mapping[str, Mapping[str, Instant]]
"""Maps each field to the hashes of its erased ids, and each hash to the latest `ts` that is erased."""

ERASABLE = ("user_id", "item_id")
FOREVER: Instant = 2**63 - 1

LABEL = "label"
"""This takes the place of a field for user ids in lower case, which is how a label holds them."""

STAND_IN = "erased-"
STAND_IN_DIGITS = 15

_LONGEST_ID_IN_TEXT = 24  # This counts words and marks, of which a UUID has 9.


def id_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def id_hashes(ids: Iterable[str]) -> list[str]:
    """Hashes each id, and also its decomposed Unicode form, as a reject may spell it so."""
    forms = (form for each in ids for form in (each, unicodedata.normalize("NFD", each)))
    return [id_hash(form) for form in dict.fromkeys(forms)]


def person_hashes(field: str, ids: Iterable[str], deployment: Deployment) -> dict[str, list[str]]:
    """Returns the hashes by field. Where items are people, a person is erased as a user and as an item."""
    ids = list(ids)
    hashes = dict.fromkeys(ERASABLE if "item_id" in deployment.people else (field,), id_hashes(ids))
    if "user_id" in hashes and (lowered := [each.lower() for each in ids if each != each.lower()]):
        hashes[LABEL] = id_hashes(lowered)
    return hashes


def mentioning_fields(deployment: Deployment) -> list[Field]:
    """Returns the fields in which an event or an item may name some other person."""
    return [deployment.fields[name] for name in deployment.people if name != "item_id"]


def erased_in(field: Field, erased: Erased) -> Mapping[str, Instant]:
    """Returns the erased people whom that field may name."""
    if field.name == "item_id":
        return erased.get("item_id", {})
    lowered = erased.get(LABEL, {}) if field.type == "label" else {}
    return {**lowered, **erased.get("user_id", {})}


def stand_in(text: str) -> str:
    return STAND_IN + id_hash(text)[:STAND_IN_DIGITS]


def without_ids(text: str, hashes: Container[str]) -> str:
    """Puts a stand-in for each run of whole words in free text that is one of the ids."""
    words = re.findall(r"[^\W_]+|.", text, re.DOTALL)
    kept = []
    first = 0
    while first < len(words):
        ends = range(min(first + _LONGEST_ID_IN_TEXT, len(words)), first, -1)
        end = next((end for end in ends if id_hash("".join(words[first:end])) in hashes), None)
        kept.append(stand_in("".join(words[first:end])) if end else words[first])
        first = end or first + 1
    return "".join(kept)


def logged_event_id(event_id: str, erased: Erased, deployment: Deployment) -> str:
    """Puts a stand-in for each erased person in an event id that is made of the `unique` fields."""
    parts = event_id.split(":")
    if len(parts) != len(deployment.unique):
        return event_id
    for index, name in enumerate(deployment.unique):
        value = parts[index].replace("%3A", ":").replace("%25", "%")
        holds_person = name in (*ERASABLE, *deployment.people)
        if holds_person and id_hash(value) in erased_in(deployment.fields[name], erased):
            parts[index] = stand_in(value)
    return ":".join(parts)
