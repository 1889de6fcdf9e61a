"""Takes hidden items off boards that are already rendered. The ranks below close up."""

import hashlib
import json
from collections.abc import Iterable, Set
from typing import Any

from hitparade.serving import scripts
from hitparade.serving.board import compact_json
from hitparade.serving.index import BoardIndex
from hitparade.serving.keys import Keys
from hitparade.serving.manifest import MODERATED
from hitparade.serving.plans import in_batches, round_trip
from hitparade.serving.wire import write_all

_MOST_SEARCHED = 20  # With more items, fetching a board is quicker than searching it for each.


def without_hidden(top: str, counts: str, hidden: Set[str]) -> tuple[str, str]:
    entries = json.loads(top) if hidden else []
    kept = [index for index, entry in enumerate(entries) if entry[1] not in hidden]
    if len(kept) == len(entries):
        return top, counts
    closed_up = [[rank, *entries[index][1:]] for rank, index in enumerate(kept, start=1)]
    sums = json.loads(counts)
    return compact_json(closed_up), compact_json([sums[index] for index in kept] if sums else [])


def read_hidden(client: Any, keys: Keys) -> frozenset[str]:
    return frozenset(json.loads(client.hget(keys.amendments, "hidden") or "[]"))


def are_hidden_outdated(client: Any, keys: Keys, hidden: frozenset[str], *, has_decisions: bool) -> bool:
    told, taken_off = client.hmget(keys.amendments, "hidden", "taken_off")
    if compact_json(sorted(hidden)) == told == taken_off:
        return False
    return bool(told or has_decisions or client.hexists(keys.manifest, MODERATED))


def publish_hidden(client: Any, keys: Keys, hidden: frozenset[str]) -> None:
    """Tells readers of the hidden items, and then takes them off the boards.

    The field `taken_off` is set last, so that a rerun finishes the boards.
    """
    taken_off = client.hget(keys.amendments, "taken_off")
    listed = compact_json(sorted(hidden))
    tag = hashlib.sha256(listed.encode()).hexdigest()[:16]
    done = hidden.intersection(json.loads(taken_off or "[]"))
    fields = {"hidden": listed, "hidden_tag": tag, "taken_off": compact_json(sorted(done))}
    client.hset(keys.amendments, mapping=fields)
    note_hidden(client, keys, hidden)
    if remaining := hidden - done:
        take_off(client, BoardIndex(client, keys).known(), remaining)
    client.hset(keys.amendments, "taken_off", listed)


def note_hidden(client: Any, keys: Keys, hidden: Set[str]) -> None:
    """Tells readers, in the manifest, to expect the list of hidden items."""
    if hidden:
        client.eval(scripts.AMEND, 1, keys.manifest, MODERATED, 1)


def take_off(client: Any, board_keys: Iterable[str], hidden: Set[str]) -> None:
    texts = list(map(compact_json, hidden)) if len(hidden) <= _MOST_SEARCHED else []
    for batch in in_batches(board_keys if hidden else ()):
        while batch:  # A swap fails if another writer has changed the board meanwhile, and is tried again.
            holding = round_trip(client, [("EVAL", scripts.HOLDING, 1, key, *texts) for key in batch])
            swaps = {}
            for key, fields in zip(batch, holding, strict=True):
                top, counts = fields or (None, None)
                if top and (shown := without_hidden(top, counts or "[]", hidden))[0] != top:
                    swaps[key] = ("EVAL", scripts.SWAP, 1, key, top, *shown)
            are_done = write_all(client, swaps.values())
            batch = [key for key, is_done in zip(swaps, are_done, strict=True) if not is_done]
