"""`service.popular`: which board `/v1/popular` reads, and who says what a viewer may see."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Final, Literal

from hitparade.config.node import Node
from hitparade.core.clock import MINUTE, Duration

PUBLIC: Final = "public"
"""The permission that shows every item to every viewer."""

_URL = re.compile(r"https?://[^\s/?#]+\S*")
_CALLABLE = re.compile(r"\w+(\.\w+)*:\w+")


@dataclass(frozen=True)
class Permission:
    """It has a `url` or a `callable`."""

    url: str | None
    callable: str | None
    timeout: Duration


@dataclass(frozen=True)
class PopularSettings:
    chart: str
    window: str
    permission: Permission | Literal["public"] | None
    """None if the file does not say. Such a feed is served only in a trial."""


def read_popular(node: Node, scoped: Mapping[str, list[str]]) -> PopularSettings | None:
    """`scoped` has the windows of each chart that has exactly one dimension."""
    if node.is_empty:
        return None
    section = node.section(("chart", "window", "permission"), required=("chart",))
    if not scoped:
        section["chart"].refuse("it needs a chart with exactly one dimension, the scope")
    chart = section["chart"].choice("chart with one dimension", scoped)
    window = section.get("window", scoped[chart][0]).choice("window", scoped[chart])
    permission = _read_permission(section["permission"]) if "permission" in section else None
    return PopularSettings(chart, window, permission)


def _read_permission(node: Node) -> Permission | Literal["public"]:
    if node.is_single_value:
        if node.text() != PUBLIC:
            node.refuse("expected `public`, or a check such as {url: https://HOST/PATH}")
        return PUBLIC
    section = node.section(("url", "callable", "timeout"))
    kind = section.one_of(("url", "callable"))
    pattern, example = (
        (_URL, "https://HOST/PATH") if kind == "url" else (_CALLABLE, "package.module:function")
    )
    if not pattern.fullmatch(text := section[kind].text()):
        section[kind].refuse(f"expected {example}")
    if (timeout := section.get("timeout", "2s").duration()) > MINUTE:
        section["timeout"].refuse("at most 1m: a viewer is waiting")
    return Permission(text if kind == "url" else None, text if kind == "callable" else None, timeout)
