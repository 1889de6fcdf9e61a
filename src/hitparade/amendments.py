"""Keeps the hidden items and the catalog's names in Redis. It needs no Spark, and can be repeated."""

import hashlib
import json
from typing import Any

from hitparade.boards.connection import connect, load_functions
from hitparade.boards.hiding import compact_json, take_off
from hitparade.boards.keys import Keys
from hitparade.boards.owner import Owner, claim_redis
from hitparade.console import warn
from hitparade.errors import UnavailableError
from hitparade.home import Home
from hitparade.lake.catalog import item_names
from hitparade.lake.moderation import read_moderation
from hitparade.lake.tables import Lake


def publish_amendments(lake: Lake, url: str) -> None:
    keys = Keys(lake.deployment.name)
    with connect(url) as client:
        claim_redis(client, keys, Owner(lake.id, lake.location))
        # The lake is read under the lock, so that no writer undoes a later one.
        with lake.lock("hiding"):
            _publish_hidden(client, keys, lake)
        if not lake.is_locked("names"):
            with lake.lock("names"):
                _publish_names(client, keys, lake)


def try_publishing(lake: Lake, home: Home) -> None:
    """For a command whose work is stored by now."""
    try:
        if home.address("redis"):
            publish_amendments(lake, home.redis_url)
    except UnavailableError as error:
        warn(f"{error} The change is stored, and the next tick or batch run publishes it.")


def _publish_hidden(client: Any, keys: Keys, lake: Lake) -> None:
    """Readers are told first. `taken_off` follows once the boards are done, so that a rerun finishes them."""
    moderation = read_moderation(lake)
    told, taken_off = client.hmget(keys.amendments, "hidden", "taken_off")
    hidden = compact_json(sorted(moderation.hidden))
    if hidden == told == taken_off or not (told or moderation.decisions):
        return
    tag = hashlib.sha256(hidden.encode()).hexdigest()[:16]
    done = moderation.hidden.intersection(json.loads(taken_off or "[]"))
    fields = {"hidden": hidden, "hidden_tag": tag, "taken_off": compact_json(sorted(done))}
    client.hset(keys.amendments, mapping=fields)
    load_functions(client)
    take_off(client, client.sscan_iter(keys.index, count=10_000), moderation.hidden - done)
    client.hset(keys.amendments, "taken_off", hidden)


def _publish_names(client: Any, keys: Keys, lake: Lake) -> None:
    if (identity := lake.identity("catalog")) == (client.hget(keys.amendments, "catalog") or ""):
        return
    client.unlink(draft := f"{keys.names}:draft")
    for names in item_names(lake):
        client.hset(draft, mapping=names)
    if has_names := client.exists(draft):
        client.rename(draft, keys.names)
    else:
        client.unlink(keys.names)
    client.hset(keys.amendments, mapping={"catalog": identity, "names_tag": identity if has_names else ""})
