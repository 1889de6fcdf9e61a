"""Keeps the hidden items and the catalog's names in Redis. It needs no Spark, and can be repeated."""

from typing import Any

from hitparade.core.console import warn
from hitparade.core.errors import UnavailableError
from hitparade.core.home import Home
from hitparade.lake.catalog import item_names
from hitparade.lake.moderation import read_moderation
from hitparade.lake.tables import Lake
from hitparade.serving.connection import connect
from hitparade.serving.hiding import publish_hidden
from hitparade.serving.keys import Keys
from hitparade.serving.owner import Owner, claim_redis


def publish_amendments(lake: Lake, url: str) -> None:
    keys = Keys(lake.deployment.name)
    with connect(url) as client:
        claim_redis(client, keys, Owner(lake.id, lake.location))
        # The lake is read under the lock, so that no writer undoes a later one.
        with lake.lock("hiding"):
            moderation = read_moderation(lake)
            publish_hidden(client, keys, moderation.hidden, has_decisions=bool(moderation.decisions))
        if not lake.is_locked("names"):
            with lake.lock("names"):
                _publish_names(client, keys, lake)


def try_publishing(lake: Lake, home: Home) -> None:
    """Publishes the amendments, and only warns if Redis is down, since the lake has them already."""
    try:
        if home.address("redis"):
            publish_amendments(lake, home.redis_url)
    except UnavailableError as error:
        warn(f"{error} The change is stored, and the next tick or batch run publishes it.")


def _publish_names(client: Any, keys: Keys, lake: Lake) -> None:
    published, had_names = client.hmget(keys.amendments, "catalog", "names_tag")
    are_lost = had_names and not client.exists(keys.names)
    if (identity := lake.identity("catalog")) == (published or "") and not are_lost:
        return
    client.unlink(draft := f"{keys.names}:draft")
    for names in item_names(lake):
        client.hset(draft, mapping=names)
    if has_names := client.exists(draft):
        client.rename(draft, keys.names)
    else:
        client.unlink(keys.names)
    client.hset(keys.amendments, mapping={"catalog": identity, "names_tag": identity if has_names else ""})
