"""Reads what each layer last published, and tells from that why boards are old."""

from collections.abc import Mapping
from typing import Literal, NamedTuple, TypeAlias

from hitparade.serving.board import LAYERS, Stamp
from hitparade.serving.keys import Keys
from hitparade.serving.plans import Plan

LASTING = "lasting"
"""This field of the last live publication is 1 if a stream that keeps running made it."""

Condition: TypeAlias = Literal["ok", "new", "emptied", "redis_down", "stream_stopped", "overdue"]


class LastPublication(NamedTuple):
    boards: int
    stamp: Stamp
    is_lasting: bool


Publications: TypeAlias = Mapping[str, LastPublication]


def read_publications(keys: Keys) -> Plan[Publications]:
    hashes = yield [("HGETALL", keys.last_publication(layer)) for layer in LAYERS]
    return {
        layer: LastPublication(int(fields["boards"]), Stamp.from_fields(fields), fields.get(LASTING) == "1")
        for layer, fields in zip(LAYERS, hashes, strict=True)
        if fields
    }


def served_stamp(published: Publications) -> Stamp | None:
    """The greatest version is the one that is served, so a deployment may do without either layer."""
    return max((last.stamp for last in published.values()), key=lambda stamp: stamp.version, default=None)


def stopped_stream(published: Publications) -> Stamp | None:
    """Returns the last stamp of a stream that should be running, however fresh a batch run's boards are."""
    last = published.get("live")
    return last.stamp if last and last.is_lasting and last.stamp.is_stale else None


def condition_of(published: Publications | None, *, had_boards: bool) -> tuple[Condition, Stamp | None]:
    """Returns the condition, and the publication that it goes by. `published` is None if Redis is down."""
    if published is None:
        return "redis_down", None
    if (served := served_stamp(published)) is None:
        return "emptied" if had_boards else "new", None
    if stopped := stopped_stream(published):
        return "stream_stopped", stopped
    return "overdue" if served.is_stale else "ok", served
