"""Chooses the list whose elements are the events."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from hitparade.events.drafting.column import words
from hitparade.events.drafting.vocabulary import ITEMS, LINE_LISTS, QUANTITY, TAG_LISTS

_NO_LINES = r"(.*_)?(tax|shipping|fee|coupon|discount|refunds?|fulfillments?|before|schema)(_.*)?"


class ValuePath(NamedTuple):
    name: str
    lists: tuple[str, ...] = ()
    """It leads through these lists, the outer one first."""

    def is_read_under(self, each: str | None) -> bool:
        return all(f"{each or ''}.".startswith(f"{path}.") for path in self.lists)


def inside(root: str, path: ValuePath) -> ValuePath:
    """Returns the path of an element's value as it is seen from outside the list `root`."""
    return ValuePath(f"{root}.{path.name}", (root, *(f"{root}.{each}" for each in path.lists)))


def list_around(stated: Sequence[str], paths: Sequence[ValuePath]) -> str | None:
    """Returns the innermost list that one of the stated columns is in."""
    return max((each for path in paths if path.name in stated for each in path.lists), key=len, default=None)


def line_list(paths: Sequence[ValuePath]) -> str | None:
    """Returns the list of an order's lines. It is known by its name, or by its elements' quantities."""
    found = []
    for path in paths:
        if not path.lists or re.fullmatch(_NO_LINES, words(each := path.lists[-1])):
            continue
        key = words(path.name.removeprefix(each))
        names_item = not key or any(re.fullmatch(pattern, key) for pattern in (*ITEMS, "id"))
        is_named = re.fullmatch(LINE_LISTS, words(each))
        if (is_named and names_item) or re.fullmatch(QUANTITY, key):
            found.append((not is_named, each.count("."), each))
    return min(found)[-1] if found else None


def tag_list(paths: Sequence[ValuePath]) -> str | None:
    """Returns a list of tags. One that is deep in a record belongs to something else that it mentions."""
    near = [path for path in paths if len(path.lists) == 1 and path.lists[0].count(".") < 2]
    tags = [path for path in near if re.fullmatch(TAG_LISTS, words(path.lists[0]))]
    plain = [path for path in near if path.name == path.lists[0] and "." not in path.name]
    return next((path.lists[0] for path in (*tags, *plain)), None)
