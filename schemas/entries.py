"""Defines how Redis spells an item's entry on a leaderboard: its order, a space, and its score.

With a space and the item after it, it is a member of a sorted set. All members have the score zero, so Redis
sorts them by their bytes: a double could hold neither 64 bits nor a time beside them.

The order of a score from zero up is 49 less the number of its whole digits, its digits each taken from 9,
and `~`. Below zero it is 50 plus that number, its digits, and `!`. A `min` chart changes the sign first. With
`ties: earliest`, the time follows in 15 hexadecimal digits.

Under `show`, an entry may end in a tab and the fields of its event, as JSON. Its member does not.
"""

from decimal import Decimal

UNLISTED = "- "
"""This stands in place of the order of a sum below zero, which has no rank."""

HIDDEN = f"{UNLISTED}hidden"

BEFORE_FIELDS = "\t"


def is_listed(entry: str | None) -> bool:
    return entry is not None and entry[0] != "-"


def as_member(entry: str, item: str) -> str:
    return f"{entry.partition(BEFORE_FIELDS)[0]} {item}"


def read_member(member: str) -> tuple[str, str]:
    """Returns the member's item, and the digits of its score."""
    _, score, item = member.split(" ", 2)
    return item, score


def score_of(entry: str) -> Decimal:
    return Decimal(entry.partition(" ")[2])


def tie_of(member: str) -> str:
    """Returns the prefix that all members with its score share, and no others."""
    return member[: member.index("~" if member < "5" else "!") + 1]
