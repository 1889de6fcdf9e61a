"""Reads `stream`."""

from collections.abc import Mapping

from hitparade.config.model import Chart, Field, Segment, StreamSettings
from hitparade.config.node import Node
from hitparade.config.segments import find_segment

_KEYS = (
    "tick",
    "max_events_per_tick",
    "dedupe",
    "dedupe_events",
    "shards",
    "fresh_for",
    "max_keys",
    "hot_for",
    "sweep",
    "max_hot_boards",
    "pinned",
)


def read_stream(node: Node, charts: Mapping[str, Chart], fields: Mapping[str, Field]) -> StreamSettings:
    section = node.section(_KEYS)
    return StreamSettings(
        tick=section.get("tick", "1s").duration(),
        max_events_per_tick=section.get("max_events_per_tick", "1000000").count(10**9),
        dedupe=section.get("dedupe", "10m").duration(),
        dedupe_events=section.get("dedupe_events", "50000000").count(10**12),
        shards=section["shards"].count(1024) if "shards" in section else None,
        fresh_for=section.get("fresh_for", "2m").duration(),
        max_keys=section.get("max_keys", "300000").count(10**12),
        hot_for=section.get("hot_for", "10m").duration(),
        sweep=section.get("sweep", "5m").duration(),
        max_hot_boards=section.get("max_hot_boards", "2000").count(10**6),
        pinned=tuple(
            dict.fromkeys(_read_segment(item, charts, fields) for item in section.get("pinned").items())
        ),
    )


def _read_segment(node: Node, charts: Mapping[str, Chart], fields: Mapping[str, Field]) -> Segment:
    named = node.section(("chart", *fields), required=("chart",))
    chart = charts[named["chart"].choice("chart", charts)]
    given = {name: value.text() for name, value in node.section(("chart", *chart.by)).values.items()}
    try:
        return find_segment(chart, given, fields)
    except ValueError as error:
        node.refuse(str(error))
