"""Finds why a board has no key: it never had an entry, it is no longer defined, or Redis has lost it."""

from collections.abc import Sequence

from hitparade.core.errors import UnavailableError
from hitparade.serving.addresses import Address
from hitparade.serving.keys import Keys
from hitparade.serving.manifest import EMPTY, Manifest
from hitparade.serving.plans import Plan

_REMEDY = "`hitparade rebuild` restores what is missing, as does the next tick or batch run."


class LostError(UnavailableError):
    """Redis answers, but lacks something that was published."""


class HiddenItemsLostError(LostError):
    """Redis has lost the list of hidden items, so any board may show one, even a remembered board."""


class UndefinedBoardError(UnavailableError):
    """The definition that was last published has no such board."""


def nothing_published(keys: Keys) -> LostError:
    return LostError(
        f"Redis holds no boards for {keys.deployment}: none were published, or it was emptied. "
        "`hitparade rebuild` publishes them from the event log, as does the next tick or batch run."
    )


def lost(what: str) -> LostError:
    return LostError(f"Redis has lost {what}. {_REMEDY}")


def require_hidden_items(stored: str | None, *, are_expected: bool) -> None:
    if are_expected and stored is None:
        raise HiddenItemsLostError(*lost("the list of hidden items").args)


def require_defined(manifest: Manifest, address: Address) -> None:
    _, chart, window, by, values = address
    if not manifest.describes(chart, window, values) or manifest.charts[chart]["by"] != list(by):
        raise UndefinedBoardError(
            f"{chart} {window} is not published as the deployment now defines it: it is no longer defined, "
            "or it is new. For a new one, run `hitparade batch hourly`, or start `hitparade stream` again."
        )


def find_lost(keys: Keys, manifest: Manifest, absent: Sequence[str]) -> Plan[dict[str, UnavailableError]]:
    """Returns an error for each lost board among those that had no key. The others are empty."""
    suspects = yield from _suspects(keys, manifest, absent)
    if not suspects:
        return {}
    # A writer may have got between the look at a board and that at the index.
    exists = yield [("EXISTS", key) for key in suspects]
    still_absent = [key for key, is_there in zip(suspects, exists, strict=True) if not is_there]
    return (yield from _suspects(keys, manifest, still_absent))


def _suspects(keys: Keys, manifest: Manifest, absent: Sequence[str]) -> Plan[dict[str, UnavailableError]]:
    if not absent:
        return {}
    is_listed, has_index, (definition, is_empty) = yield [
        ("SMISMEMBER", keys.index, *absent),
        ("EXISTS", keys.index),
        ("HMGET", keys.manifest, "definition", EMPTY),
    ]
    if definition is None:
        return dict.fromkeys(absent, nothing_published(keys))
    if definition != manifest.definition:
        return dict.fromkeys(absent, UndefinedBoardError("The charts were defined anew during this read."))
    if not (has_index or is_empty):
        return dict.fromkeys(absent, lost("the index of the boards"))
    return {key: lost(f"the board {key}") for key, listed in zip(absent, is_listed, strict=True) if listed}
