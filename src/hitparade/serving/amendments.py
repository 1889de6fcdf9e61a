"""Keeps the hidden items and the catalog's names and shown attributes in Redis. It needs no Spark."""

import hashlib
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from hitparade.core.console import warn
from hitparade.core.errors import UnavailableError
from hitparade.core.formatting import exact_json
from hitparade.core.home import Home
from hitparade.lake.catalog import item_attributes, item_names
from hitparade.lake.moderation import read_moderation
from hitparade.lake.tables import Lake
from hitparade.serving.board import compact_json
from hitparade.serving.connection import connect
from hitparade.serving.hiding import are_hidden_outdated, publish_hidden
from hitparade.serving.keys import Keys
from hitparade.serving.owner import Owner, claim_redis


def publish_amendments(lake: Lake, url: str, *, with_catalog: bool = True) -> None:
    """It can be repeated."""
    keys = Keys(lake.deployment.name)
    with connect(url) as client:
        claim_redis(client, keys, Owner(lake.id, lake.location))
        # A lease costs requests, so a tick takes none unless something has changed.
        if _are_hidden_due(client, keys, lake):
            with lake.lock("hiding"):  # The lake is read under it, so that no writer undoes a later one.
                publish_hidden(client, keys, read_moderation(lake).hidden)
        is_due = with_catalog and (
            _are_names_due(client, keys, lake) or _are_attributes_due(client, keys, lake)
        )
        if is_due and not lake.is_locked("names"):
            with lake.lock("names"):
                if _are_names_due(client, keys, lake):
                    _publish_names(client, keys, lake)
                if _are_attributes_due(client, keys, lake):
                    _publish_attributes(client, keys, lake)


def try_publishing(lake: Lake, home: Home, *, with_catalog: bool = True) -> None:
    """Publishes the amendments, and only warns if Redis is down, since the lake has them already."""
    try:
        if home.address("redis"):
            publish_amendments(lake, home.redis_url, with_catalog=with_catalog)
    except UnavailableError as error:
        warn(f"{error} The change is stored, and the next tick or batch run publishes it.")


def _are_hidden_due(client: Any, keys: Keys, lake: Lake) -> bool:
    moderation = read_moderation(lake)
    return are_hidden_outdated(client, keys, moderation.hidden, has_decisions=bool(moderation.decisions))


def _are_names_due(client: Any, keys: Keys, lake: Lake) -> bool:
    published, had_names = client.hmget(keys.amendments, "catalog", "names_tag")
    return lake.identity("catalog") != (published or "") or bool(had_names and not client.exists(keys.names))


def _publish_names(client: Any, keys: Keys, lake: Lake) -> None:
    identity = lake.identity("catalog")
    has_names = _replace_hash(client, keys.names, item_names(lake))
    client.hset(keys.amendments, mapping={"catalog": identity, "names_tag": identity if has_names else ""})


class _Shown(NamedTuple):
    """`show` is no part of the definition, so it has a tag of its own."""

    by_chart: dict[str, tuple[str, ...]]
    names: list[str]
    tag: str

    @classmethod
    def of(cls, lake: Lake) -> "_Shown":
        deployment = lake.deployment
        show = {name: chart.show for name, chart in deployment.charts.items() if chart.show}
        types = {name: deployment.fields[name].type for own in show.values() for name in own}
        basis = compact_json([lake.identity("catalog"), show, types]) if show else ""
        return cls(show, list(types), basis and hashlib.sha256(basis.encode()).hexdigest()[:16])


def _are_attributes_due(client: Any, keys: Keys, lake: Lake) -> bool:
    published, had_any = client.hmget(keys.amendments, "shown", "attributes_tag")
    return _Shown.of(lake).tag != (published or "") or bool(had_any and not client.exists(keys.attributes))


def _publish_attributes(client: Any, keys: Keys, lake: Lake) -> None:
    show, names, tag = _Shown.of(lake)
    texts = ({item: exact_json(own) for item, own in batch.items()} for batch in item_attributes(lake, names))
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
