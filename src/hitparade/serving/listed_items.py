"""Looks up what the catalog says of listed items: their names, and the attributes that a chart shows."""

import json
from collections.abc import Mapping, Sequence
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

from hitparade.core.formatting import exact_json
from hitparade.serving.board import compact_json
from hitparade.serving.keys import Keys
from hitparade.serving.plans import Plan, one, together

Attributes: TypeAlias = Mapping[str, Any]
"""Holds an item's attributes as JSON values. A time is in epoch seconds, and a fraction is a Decimal."""


class CatalogTags(NamedTuple):
    """These fields of the amendments say what Redis has of the catalog. A tag changes with its hash."""

    names_tag: str | None
    attributes_tag: str | None
    show: str | None

    def shown_by(self, chart: str) -> Sequence[str]:
        return _parse_show(self.show).get(chart, ()) if self.attributes_tag and self.show else ()


def read_catalog(keys: Keys, tags: CatalogTags, chart: str, items: Sequence[str]) -> Plan[dict[str, Any]]:
    """Returns the `names` and the `attributes` of a board's version."""
    names, attributes = yield from together(
        read_names(keys, tags, items),
        read_attributes(keys, tags.shown_by(chart), items),
    )
    return catalog_texts(items, names, attributes)


def read_names(keys: Keys, tags: CatalogTags, items: Sequence[str]) -> Plan[dict[str, str]]:
    return _look_up(keys.names, items if tags.names_tag else ())


def read_attributes(keys: Keys, show: Sequence[str], items: Sequence[str]) -> Plan[dict[str, Attributes]]:
    found: dict[str, Attributes] = {}
    for item, text in (yield from _look_up(keys.attributes, items if show else ())).items():
        values = parse_exactly(text)
        if own := {name: values[name] for name in show if name in values}:
            found[item] = own
    return found


def catalog_texts(
    items: Sequence[str], names: Mapping[str, str], attributes: Mapping[str, Attributes]
) -> dict[str, Any]:
    """The items keep the board's order, so that the texts are the same from Redis and from the lake."""
    return {
        "names": compact_json({item: names[item] for item in items if names.get(item)}),
        "attributes": exact_json({item: attributes[item] for item in items if item in attributes}),
    }


def parse_exactly(text: str) -> Any:
    return json.loads(text, parse_float=Decimal)


def _look_up(key: str, items: Sequence[str]) -> Plan[dict[str, str]]:
    texts = (yield from one("HMGET", key, *items)) if items else ()
    return {item: text for item, text in zip(items, texts, strict=True) if text}


@lru_cache(16)
def _parse_show(text: str) -> dict[str, list[str]]:
    return dict(json.loads(text))
