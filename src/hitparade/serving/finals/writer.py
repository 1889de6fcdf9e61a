"""Writes each board's hash of finals from the executors, and drops those that are left over."""

import json
from collections.abc import Callable, Iterator, Sequence, Set
from itertools import chain
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from hitparade.config.model import Deployment
from hitparade.serving.board import compact_json
from hitparade.serving.connection import connect
from hitparade.serving.finals.layout import BEFORE, CLOSING, TOP, WHOLE, Closing, item_field
from hitparade.serving.finals.tenure import rank_order
from hitparade.serving.keys import Keys
from hitparade.serving.manifest import Manifest
from hitparade.serving.plans import Command, in_batches, round_trip
from hitparade.serving.wire import pack, send, write_all
from hitparade.serving.writer import write_on_executors

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, Row

_BOARDS_PER_SEND = 20  # A board has a field for each item that it has ever listed.
_FIELDS_PER_COMMAND = 5000
_KEYS_PER_COMMAND = 10_000


def write_finals(
    gathered: "DataFrame", closings: Sequence[Closing], deployment: Deployment, url: str
) -> set[str]:
    """Replaces the hashes of these boards, and returns their keys. `closings` has one for each `_zone`."""
    keys = Keys(deployment.name)
    manifest = Manifest.of(deployment)
    texts = [closing.to_json() for closing in closings]

    def write(boards: Iterator[tuple[str, "Row"]]) -> Iterator[str]:
        defined = ((key, row) for key, row in boards if manifest.describes(*keys.parse_board(key)))
        with connect(url) as client:
            for batch in in_batches(defined, _BOARDS_PER_SEND):
                hashes = {keys.finals(key): _fields(row["_items"], texts[row["_zone"]]) for key, row in batch}
                commands = [command for key, own in hashes.items() for command in _replacing(key, own)]
                send(client, [pack(*each) for each in (*commands, ("SADD", keys.finals_index, *hashes))])
                yield from hashes

    return set(write_on_executors(gathered, keys, manifest, write))


def drop_finals(client: Any, keys: Keys, written: Set[str], is_current: Callable[[str], bool]) -> None:
    """Drops the other hashes, unless their boards are current, and the drafts of writers that were killed."""
    # The keys are scanned, since an erased person's hash must go even if the set was lost.
    found = {*client.scan_iter(keys.any_finals, count=_KEYS_PER_COMMAND), *_members(client, keys)}
    left = [key for key in found - written if not (key.endswith("}") and is_current(keys.board_of(key)))]
    write_all(client, (each for key in left for each in (("UNLINK", key), ("SREM", keys.finals_index, key))))


def boards_with_lost_finals(client: Any, keys: Keys) -> list[str]:
    lost = []
    for batch in in_batches(_members(client, keys), _KEYS_PER_COMMAND):
        if client.exists(*batch) < len(batch):
            exists = round_trip(client, [("EXISTS", key) for key in batch])
            lost += [keys.board_of(key) for key, is_there in zip(batch, exists, strict=True) if not is_there]
    return lost


def _members(client: Any, keys: Keys) -> set[str]:
    return set(client.sscan_iter(keys.finals_index, count=_KEYS_PER_COMMAND)) - {WHOLE}


def _fields(items_json: str, closing: str) -> dict[str, str]:
    items = json.loads(items_json)
    top = sorted((each["rank"], each["item_id"], each["score"]) for each in items if "rank" in each)
    before = rank_order((each["before"], each["item_id"]) for each in items if "before" in each)
    earlier = (each for each in items if each["periods"])
    careers = {item_field(each["item_id"]): f"[{each['peak']},{each['periods']}]" for each in earlier}
    return {CLOSING: closing, TOP: compact_json(top), BEFORE: compact_json(before), **careers}


def _replacing(key: str, fields: dict[str, str]) -> Iterator[Command]:
    """The draft has a name of its own, since Spark may run two attempts of a task at once."""
    draft = f"{key}:{uuid4().hex}"
    for batch in in_batches(fields.items(), _FIELDS_PER_COMMAND):
        yield "HSET", draft, *chain.from_iterable(batch)
    yield "RENAME", draft, key
