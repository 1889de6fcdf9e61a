"""Keeps the hidden items and the catalog's names and shown attributes in Redis. It needs no Spark."""

import hashlib
from collections.abc import Iterable, Mapping
from typing import Any

from hitparade.core.console import warn
from hitparade.core.errors import UnavailableError
from hitparade.core.formatting import exact_json
from hitparade.core.home import Home
from hitparade.lake.catalog import item_attributes, item_names
from hitparade.lake.moderation import read_moderation
from hitparade.lake.tables import Lake
from hitparade.serving.board import compact_json
from hitparade.serving.connection import connect
from hitparade.serving.hiding import publish_hidden
from hitparade.serving.keys import Keys
from hitparade.serving.owner import Owner, claim_redis


def publish_amendments(lake: Lake, url: str, *, with_catalog: bool = True) -> None:
    """It can be repeated."""
    keys = Keys(lake.deployment.name)
    with connect(url) as client:
        claim_redis(client, keys, Owner(lake.id, lake.location))
        # The lake is read under the lock, so that no writer undoes a later one.
        with lake.lock("hiding"):
            moderation = read_moderation(lake)
            publish_hidden(client, keys, moderation.hidden, has_decisions=bool(moderation.decisions))
        if with_catalog and not lake.is_locked("names"):
            with lake.lock("names"):
                _publish_names(client, keys, lake)
                _publish_attributes(client, keys, lake)


def try_publishing(lake: Lake, home: Home, *, with_catalog: bool = True) -> None:
    """Publishes the amendments, and only warns if Redis is down, since the lake has them already."""
    try:
        if home.address("redis"):
            publish_amendments(lake, home.redis_url, with_catalog=with_catalog)
    except UnavailableError as error:
        warn(f"{error} The change is stored, and the next tick or batch run publishes it.")


def _publish_names(client: Any, keys: Keys, lake: Lake) -> None:
    published, had_names = client.hmget(keys.amendments, "catalog", "names_tag")
    are_lost = had_names and not client.exists(keys.names)
    if (identity := lake.identity("catalog")) == (published or "") and not are_lost:
        return
    has_names = _replace_hash(client, keys.names, item_names(lake))
    client.hset(keys.amendments, mapping={"catalog": identity, "names_tag": identity if has_names else ""})


def _publish_attributes(client: Any, keys: Keys, lake: Lake) -> None:
    """`show` is no part of the definition, so it is compared by itself."""
    deployment = lake.deployment
    show = {name: chart.show for name, chart in deployment.charts.items() if chart.show}
    types = {name: deployment.fields[name].type for own in show.values() for name in own}
    basis = compact_json([lake.identity("catalog"), show, types]) if show else ""
    tag = basis and hashlib.sha256(basis.encode()).hexdigest()[:16]
    published, had_attributes = client.hmget(keys.amendments, "shown", "attributes_tag")
    if tag == (published or "") and not (had_attributes and not client.exists(keys.attributes)):
        return
    batches = item_attributes(lake, list(types))
    texts = ({item: exact_json(own) for item, own in batch.items()} for batch in batches)
    has_any = _replace_hash(client, keys.attributes, texts)
    fields = {"shown": tag, "attributes_tag": tag if has_any else "", "show": compact_json(show)}
    client.hset(keys.amendments, mapping=fields)


def _replace_hash(client: Any, key: str, batches: Iterable[Mapping[str, str]]) -> bool:
    """Replaces the hash in one step, and returns whether it has any field."""
    client.unlink(draft := f"{key}:draft")
    for fields in batches:
        client.hset(draft, mapping=fields)
    if has_fields := bool(client.exists(draft)):
        client.rename(draft, key)
    else:
        client.unlink(key)
    return has_fields
