"""Holds the base class of the deployment file's models.

The models are standard dataclasses, which pydantic validates as the file is read. Pydantic's own would
validate again in `dataclasses.replace`, when a duration is no longer text. The docstring under a key
is its description in the JSON Schema.
"""

from collections.abc import Callable, Collection
from dataclasses import MISSING, field, fields
from typing import Any, TypeAlias, TypeVar, cast

from pydantic import ModelWrapValidatorHandler, field_validator, model_validator
from pydantic_core import ValidationError
from pydantic_core.core_schema import ValidationInfo

from hitparade.config.document import Located, YamlMapping, as_mapping
from hitparade.core.errors import unknown

_Name = TypeVar("_Name", bound=str)

ReadSoFar: TypeAlias = dict[str, Any]
"""Holds the top-level attributes that have been read so far, and the file's `folder`."""
Reading: TypeAlias = "ValidationInfo[ReadSoFar]"  # It is quoted, since pydantic 2.11 takes no parameter.


class Section:
    """This is a mapping with fixed keys. It stops at its first mistake, since keys rely on earlier ones."""

    def settle(self, written: YamlMapping, earlier: ReadSoFar) -> object:
        """Checks the rules that span several keys, and returns what the section stands for."""
        return self

    @model_validator(mode="wrap")
    @classmethod
    def _read(cls, value: object, validate: ModelWrapValidatorHandler[Any], info: ValidationInfo) -> Any:
        written = as_mapping(value)
        keys = {each.metadata.get("alias") or each.name: each for each in fields(cast(Any, cls))}
        require_known(written, keys)
        for name, key in keys.items():
            if name not in written and key.default is MISSING and key.default_factory is MISSING:
                written.refuse(f"'{name}' is missing")
        return validate(written).settle(written, info.context)

    @field_validator("*", mode="wrap")
    @classmethod
    def _locate_mistake(cls, value: Located, validate: Callable[[object], object]) -> object:
        try:
            return validate(value)
        except ValidationError as error:
            first = error.errors()[0]
        culprit = first["input"] if isinstance(first["input"], Located) else value
        culprit.refuse(first["msg"].removeprefix("Value error, "))


def require_known(written: YamlMapping, valid: Collection[str]) -> None:
    for key in written:
        if key not in valid:
            key.refuse(unknown("key", key, valid))


def one_of(written: YamlMapping, keys: Collection[_Name]) -> _Name:
    given = [key for key in keys if key in written]
    if len(given) != 1:
        found = f", not {' and '.join(given)}" if given else ""
        written.refuse(f"give exactly one of {', '.join(keys)}{found}")
    return given[0]


def default(value: object, key: str | None = None) -> Any:
    """Gives a default as it would be written in the file. `key` is for an attribute of another name."""
    metadata = {"validate_default": True, "alias": key}
    if value in ({}, []):
        return field(default_factory=type(value), metadata=metadata)
    return field(default=value, metadata=metadata)
