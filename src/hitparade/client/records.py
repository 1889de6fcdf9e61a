"""Turns a leaderboard, a rank or a counter into the JSON members that the service and the commands give."""

from datetime import datetime
from typing import Any

from hitparade.core.clock import to_instant
from hitparade.core.formatting import seconds


def lookup_fields(result: Any, item_name: str = "item_id") -> dict[str, Any]:
    """Returns the members of one of the client's results.

    Times become epoch seconds, each dimension becomes a member, and players also carry their id as
    `item_name`.
    """
    members = _members(result)
    members |= {
        name: seconds(to_instant(time)) for name, time in members.items() if isinstance(time, datetime)
    }
    if "top" in members:
        members["top"] = [{item_name: each.item_id} | _members(each) for each in members.pop("top")]
    return {**members.pop("dimensions", {}), **members}


def _members(result: Any) -> dict[str, Any]:
    """As on any board, an entry has `name` and `attributes` only if the catalog gives them."""
    return {
        name: value for name, value in vars(result).items() if value or name not in ("name", "attributes")
    }
