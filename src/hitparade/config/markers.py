"""Holds what goes inside `Annotated` to say how a key is read."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, get_args

from pydantic import AfterValidator, BeforeValidator, WrapValidator

from hitparade.config.document import as_text, is_null
from hitparade.core.errors import unknown


@dataclass(frozen=True, eq=False)
class ReadAs:
    """Marks a value that is validated as the type `written`, and then converted.

    Pydantic's `ValidateAs` is much the same, but passes no `Reading` to the function.
    """

    written: Any
    convert: Callable[..., object] = lambda value: value
    json_schema: Mapping[str, Any] | None = None

    def __get_pydantic_core_schema__(self, _: object, handler: Any) -> Any:
        return handler.generate_schema(Annotated[self.written, AfterValidator(self.convert)])

    def __get_pydantic_json_schema__(self, schema: object, handler: Any) -> Any:
        return dict(self.json_schema) if self.json_schema else handler(schema)


@dataclass(frozen=True)
class Keyword:
    """Marks a `Literal`, so that a wrong word is refused with the nearest right one."""

    kind: str
    is_upper_case: bool = False

    def __get_pydantic_core_schema__(self, literal: Any, handler: Any) -> Any:
        def read(value: object) -> str:
            text = as_text(value)
            is_in_other_case = self.is_upper_case and text.upper() in get_args(literal)
            return text.upper() if is_in_other_case else choose(self.kind, text, get_args(literal))

        return handler.generate_schema(Annotated[literal, BeforeValidator(read)])

    def __get_pydantic_json_schema__(self, schema: object, handler: Any) -> Any:
        described = handler(schema)
        if self.is_upper_case:
            described["enum"] = [*described["enum"], *map(str.lower, described["enum"])]
        return described


def or_word(section: Any, read_word: Callable[[str], object], words: Mapping[str, Any]) -> ReadAs:
    """Lets one word stand for a section. `read_word` returns a dict of its keys, or else the final value."""

    def read(value: object, validate: Callable[[object], object]) -> object:
        if isinstance(value, str) and not is_null(value):
            value = read_word(as_text(value))
            return validate(value) if isinstance(value, dict) else value
        return validate(value)

    either = section | Annotated[str, ReadAs(str, json_schema=words)]
    return ReadAs(Annotated[section, WrapValidator(read, json_schema_input_type=either)])


def choose(kind: str, name: str, valid: Collection[str]) -> str:
    if name not in valid:
        raise ValueError(unknown(kind, name, valid))
    return name


def rule(holds: Callable[[Any], object], problem: str) -> AfterValidator:
    """Refuses a value for which `holds` is false. In `problem`, `{}` stands for the value."""

    def check(value: object) -> object:
        if not holds(value):
            raise ValueError(problem.format(value))
        return value

    return AfterValidator(check)


def matching(pattern: str, problem: str) -> AfterValidator:
    return rule(lambda text: re.fullmatch(pattern, text), problem)


NO_REPEATS = AfterValidator(lambda items: tuple(dict.fromkeys(items)))
NONE_IF_EMPTY = BeforeValidator(lambda value: None if is_null(value) else value)
