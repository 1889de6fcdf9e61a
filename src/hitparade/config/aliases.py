"""Bounds what YAML's aliases stand for, since a few lines of them can stand for billions of values."""

from itertools import chain
from typing import NoReturn

import yaml

from hitparade.core.errors import InputError

_MOST_VALUES = 100_000
_MOST_CHARACTERS = 1_000_000
_MOST_LEVELS = 100


def require_bounded(root: yaml.Node, file: str) -> None:
    """Walks the file as if its aliases were written out. A node that is met again is part of an alias."""
    seen: set[yaml.Node] = set()
    values = 0
    characters = 0

    def refuse(node: yaml.Node, problem: str) -> NoReturn:
        raise InputError(f"{file}:{node.start_mark.line + 1}:{node.start_mark.column + 1}: {problem}")

    def walk(node: yaml.Node, parents: tuple[yaml.Node, ...], alias_holder: yaml.Node | None) -> None:
        nonlocal values, characters
        if node in parents:
            refuse(node, "this holds an alias of itself")
        if node in seen:
            alias_holder = alias_holder or parents[-1]
            values += 1
            characters += len(node.value) if isinstance(node, yaml.ScalarNode) else 0
            if values > _MOST_VALUES or characters > _MOST_CHARACTERS:
                refuse(
                    alias_holder,
                    f"aliases may repeat {_MOST_VALUES:,} values and {_MOST_CHARACTERS:,} characters in all, "
                    "and here they pass that. Use fewer aliases inside what other aliases repeat",
                )
        if len(parents) == _MOST_LEVELS:
            problem = f"with its aliases written out, a file may be {_MOST_LEVELS} levels deep"
            refuse(alias_holder or node, problem)
        seen.add(node)
        if isinstance(node, yaml.CollectionNode):
            for child in (
                chain.from_iterable(node.value) if isinstance(node, yaml.MappingNode) else node.value
            ):
                walk(child, (*parents, node), alias_holder)

    walk(root, (), None)
