"""Defines a piece of news, as it is stored and as it is sent."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from hitparade.config.model import Deployment
from hitparade.config.news import NewsKind
from hitparade.config.spelling import short_hash
from hitparade.config.windows import Calendar, Seasons
from hitparade.core.clock import Instant, format_instant, to_datetime, to_instant
from hitparade.serving.board import compact_json

TYPES: Mapping[NewsKind, str] = {
    "entered": "item.entered",
    "left": "item.left",
    "leader": "leader.changed",
    "closed": "period.closed",
}


@dataclass(frozen=True)
class News:
    type: str
    as_of: Instant
    data: Mapping[str, Any]
    id: str = ""
    number: int = 0
    """It gets its id and its number when it is recorded."""

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> "News":
        return cls(row["type"], to_instant(row["as_of"]), json.loads(row["data"]), row["id"], row["number"])

    def to_row(self) -> dict[str, Any]:
        return {
            "number": self.number,
            "id": self.id,
            "type": self.type,
            "as_of": to_datetime(self.as_of),
            "data": compact_json(self.data),
            **{name: self.data.get(name) for name in ("chart", "window", "item_id")},
        }

    @property
    def board(self) -> str:
        return ":".join([self.data["chart"], self.data["window"], *self.data["dimensions"].values()])

    def id_in(self, lake_id: str) -> str:
        """A closing's entries are left out, so that a lake restored from a backup gives it the same id.

        It goes by the period's name, so that a board which has moved to another time zone does too.
        """
        when = self.data["period"] if self.type == TYPES["closed"] else self.as_of
        subject = [self.data.get(name) for name in ("chart", "window", "dimensions", "top", "item_id")]
        return f"news_{short_hash(compact_json([lake_id, self.type, when, *subject]), 32)}"

    def body(self) -> str:
        time = format_instant(self.as_of)
        return compact_json({"id": self.id, "type": self.type, "timestamp": time, "data": self.data})


def about_board(
    deployment: Deployment, chart: str, window: str, dimensions: Mapping[str, str], as_of: Instant
) -> dict[str, Any]:
    """Returns the part of `data` that all news has. The period goes by its season's name or its first day."""
    kind = deployment.windows[window].local_to(dimensions).kind
    period = None
    if isinstance(kind, Calendar | Seasons) and (start := kind.start(as_of)) < as_of:
        period = kind.name(start)
    return {
        "deployment": deployment.name,
        "chart": chart,
        "window": window,
        "dimensions": dict(dimensions),
        "period": period,
    }
