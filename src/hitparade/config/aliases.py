"""Bounds what YAML's aliases stand for, since a few lines of them can stand for billions of values."""

from itertools import chain
from typing import NamedTuple, NoReturn

import yaml

from hitparade.core.errors import InputError

_MOST_VALUES = 100_000
_MOST_CHARACTERS = 1_000_000
_MOST_LEVELS = 100


class _Size(NamedTuple):
    """Of a node, with its aliases written out."""

    values: int
    characters: int
    levels: int


def require_bounded(root: yaml.Node, file: str) -> None:
    _Expansion(file).measure(root, root, 1)


class _Expansion:
    """An alias is its anchor's own node, so a node that is met again is an alias, and is not walked again."""

    def __init__(self, file: str) -> None:
        self._file = file
        self._sizes: dict[yaml.Node, _Size | None] = {}
        self._repeated_values = 0
        self._repeated_characters = 0

    def measure(self, node: yaml.Node, parent: yaml.Node, level: int) -> _Size:
        if node in self._sizes:
            return self._repeat(node, parent, level)
        self._require_shallow(node, level)
        self._sizes[node] = None  # until its end
        parts = [self.measure(child, node, level + 1) for child in _children(node)]
        text = node.value if isinstance(node, yaml.ScalarNode) else ""
        size = self._sizes[node] = _Size(
            values=1 + sum(part.values for part in parts),
            characters=len(text) + sum(part.characters for part in parts),
            levels=1 + max((part.levels for part in parts), default=0),
        )
        return size

    def _repeat(self, node: yaml.Node, parent: yaml.Node, level: int) -> _Size:
        size = self._sizes[node]
        if size is None:
            self._refuse(node, "this holds an alias of itself")
        self._require_shallow(parent, level + size.levels - 1)
        self._repeated_values += size.values
        self._repeated_characters += size.characters
        if self._repeated_values > _MOST_VALUES or self._repeated_characters > _MOST_CHARACTERS:
            self._refuse(
                parent,
                f"aliases may repeat {_MOST_VALUES:,} values and {_MOST_CHARACTERS:,} characters in all, "
                "and here they pass that. Use fewer aliases inside what other aliases repeat",
            )
        return size

    def _require_shallow(self, node: yaml.Node, level: int) -> None:
        if level > _MOST_LEVELS:
            self._refuse(node, f"with its aliases written out, a file may be {_MOST_LEVELS} levels deep")

    def _refuse(self, node: yaml.Node, problem: str) -> NoReturn:
        raise InputError(f"{self._file}:{node.start_mark.line + 1}:{node.start_mark.column + 1}: {problem}")


def _children(node: yaml.Node) -> list[yaml.Node]:
    if isinstance(node, yaml.MappingNode):
        return list(chain.from_iterable(node.value))
    return list(node.value) if isinstance(node, yaml.SequenceNode) else []
