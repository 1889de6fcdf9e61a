"""YAML values that remember their location in the file.

Scalars stay text until a key says what they are, so a chart named `on` or a season named `2025`
is not turned into a boolean or a number.
"""

import math
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from datetime import tzinfo
from typing import NoReturn, TypeVar

import yaml

from hitparade.config.aliases import require_bounded
from hitparade.core.clock import DAY, MINUTE, Duration, Instant, parse_duration, parse_instant
from hitparade.core.errors import InputError, unknown

_Choice = TypeVar("_Choice", bound=str)
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


@dataclass(frozen=True)
class Node:
    value: yaml.Node
    file: str
    path: str = ""

    @classmethod
    def parse(cls, text: str, file: str) -> "Node":
        try:
            root = yaml.compose(text, Loader=yaml.SafeLoader)
        except yaml.MarkedYAMLError as error:
            mark = error.problem_mark
            line = f":{mark.line + 1}:{mark.column + 1}" if mark else ""
            pasted = re.search(r"(?m)^[ \w-]*:?\u00a0", text)  # as from a web page
            number = pasted and text.count("\n", 0, pasted.end()) + 1
            hint = f". Line {number} has a no-break space, where YAML needs a plain one" if pasted else ""
            raise InputError(f"{file}{line}: not valid YAML: {error.problem}{hint}") from None
        except (yaml.YAMLError, RecursionError) as error:
            raise InputError(f"{file}: not valid YAML: {str(error).splitlines()[0]}") from None
        if root is None:
            raise InputError(f"{file}: the file is empty; a deployment needs name, windows and charts")
        require_bounded(root, file)
        return cls(root, file)

    @property
    def location(self) -> str:
        mark = self.value.start_mark
        return f"{self.file}:{mark.line + 1}:{mark.column + 1}" + (f": {self.path}" if self.path else "")

    @property
    def is_empty(self) -> bool:
        return self.value.tag == "tag:yaml.org,2002:null"

    @property
    def is_single_value(self) -> bool:
        return isinstance(self.value, yaml.ScalarNode) and not self.is_empty

    def refuse(self, problem: str) -> NoReturn:
        raise InputError(f"{self.location}: {problem}")

    def pairs(self) -> list[tuple["Node", "Node"]]:
        """The keys and values of a mapping, with those that `<<` merges in."""
        own: dict[str, tuple[Node, Node]] = {}
        sources: list[Node] = []
        for key, value in self._written_pairs():
            if key.text() in own:
                key.refuse(f"'{key.text()}' is given twice")
            if key.text() != "<<":
                own[key.text()] = key, value
                continue
            for source in value.items():
                if source.value.end_mark.index > key.value.start_mark.index:
                    key.refuse("'<<' takes the alias of an earlier mapping")
                sources.append(Node(source.value, self.file, self.path))
        # Of two sources with one key, the earlier wins.
        merged = {key.text(): (key, value) for source in reversed(sources) for key, value in source.pairs()}
        return list((merged | own).values())

    def _written_pairs(self) -> Iterator[tuple["Node", "Node"]]:
        if self.is_empty:
            return
        if not isinstance(self.value, yaml.MappingNode):
            self.refuse("expected keys and values, such as {key: value}")
        for raw_key, raw_value in self.value.value:
            key = Node(raw_key, self.file, self.path)
            yield key, Node(raw_value, self.file, f"{self.path}.{key.text()}".removeprefix("."))

    def section(self, valid: Collection[str], required: Iterable[str] = ()) -> "Section":
        """A mapping whose keys are fixed."""
        values = {key.choice("key", valid): value for key, value in self.pairs()}
        for name in required:
            if name not in values:
                self.refuse(f"'{name}' is missing")
        return Section(self, values)

    def items(self) -> list["Node"]:
        """A list; a lone value is a list of one."""
        if isinstance(self.value, yaml.SequenceNode):
            return [Node(item, self.file, self.path) for item in self.value.value]
        return [] if self.is_empty else [self]

    def text(self) -> str:
        if not isinstance(self.value, yaml.ScalarNode):
            self.refuse("expected a single value, not a list or a mapping")
        if not self.value.value.strip():
            self.refuse("a value is missing")
        return str(self.value.value).strip()

    def choice(self, kind: str, valid: Collection[_Choice]) -> _Choice:
        for option in valid:
            if option == self.text():
                return option
        self.refuse(unknown(kind, self.text(), valid))

    def choices(self, kind: str, valid: Collection[str]) -> tuple[str, ...]:
        names = [item.choice(kind, valid) for item in self.items()]
        for name in names:
            if names.count(name) > 1:
                self.refuse(f"'{name}' is listed twice")
        return tuple(names)

    def boolean(self) -> bool:
        if self.text().lower() not in _BOOLEANS:
            self.refuse(f"expected true or false, not '{self.text()}'")
        return _BOOLEANS[self.text().lower()]

    def count(self, most: int, least: int = 1) -> int:
        digits = self.text().replace("_", "")
        if not (digits.isdecimal() and len(digits) < 20 and least <= int(digits) <= most):
            self.refuse(f"expected a whole number from {least} to {most:,}, not '{self.text()}'")
        return int(digits)

    def number(self) -> float:
        try:
            number = float(self.text())
        except ValueError:
            number = math.nan
        if not 0 <= number < math.inf:
            self.refuse(f"expected a number, zero or more, not '{self.text()}'")
        return number

    def duration(self) -> Duration:
        try:
            return parse_duration(self.text())
        except ValueError as error:
            self.refuse(str(error))

    def lifetime(self) -> Duration:
        """How long data is kept. Minutes are refused, since `6m` is far more often meant as months."""
        duration = self.duration()
        if self.text().endswith("m") and duration < DAY:
            months = duration / MINUTE
            self.refuse(
                f"'{self.text()}' is in minutes, and older data would be deleted. "
                f"For {months:g} month{'' if months == 1 else 's'}, write {math.ceil(months * 365 / 12)}d"
            )
        return duration

    def instant(self, zone: tzinfo) -> Instant:
        try:
            return parse_instant(self.text(), zone)
        except ValueError as error:
            self.refuse(str(error))

    def text_options(self) -> dict[str, str]:
        return {key.text(): value.text() for key, value in self.pairs()}

    def option(self) -> str | int | float | bool:
        """A value that is passed on to another library, typed as YAML would type it."""
        text = self.text()
        value = yaml.SafeLoader("").construct_object(self.value) if self.value.tag in _TYPED else text
        return value if isinstance(value, int | float) else text


_TYPED = {f"tag:yaml.org,2002:{name}" for name in ("int", "float", "bool")}


@dataclass(frozen=True)
class Section:
    node: Node
    values: dict[str, Node]

    def __contains__(self, key: str) -> bool:
        return key in self.values

    def __getitem__(self, key: str) -> Node:
        return self.values[key]

    def get(self, key: str, default: str | None = None) -> Node:
        """The key's value, or else `default` as if it were written there."""
        if key in self.values:
            return self.values[key]
        tag = "tag:yaml.org,2002:" + ("null" if default is None else "str")
        mark = self.node.value.start_mark
        path = f"{self.node.path}.{key}".removeprefix(".")
        return Node(yaml.ScalarNode(tag, default or "", mark, mark), self.node.file, path)

    def one_of(self, keys: Collection[_Choice]) -> _Choice:
        given = [key for key in keys if key in self.values]
        if len(given) != 1:
            found = f", not {' and '.join(given)}" if given else ""
            self.node.refuse(f"give exactly one of {', '.join(keys)}{found}")
        return given[0]
