"""Parses YAML into strings, lists and dicts that remember their location in the file.

`yaml.safe_load` will not do: it forgets lines, lets a repeated key win silently, and turns a chart named
`on` or a season named `007` into a boolean or a number.
"""

import re
from typing import Any, NoReturn, cast

import yaml

from hitparade.config.aliases import require_bounded
from hitparade.core.errors import InputError

_NULL = "tag:yaml.org,2002:null"


class Located:
    location = ""
    """This is the file, line, column and path of keys, as an error message starts."""

    def refuse(self, problem: str) -> NoReturn:
        raise InputError(f"{self.location}: {problem}")


class YamlScalar(Located, str):
    node: yaml.Node


class YamlList(Located, list[Any]):
    pass


class YamlMapping(Located, dict[Any, Any]):
    def at(self, key: str) -> Located:
        """Returns a key's value to blame, or a stand-in at the mapping's line if the key is left out."""
        absent = Located()
        absent.location = f"{self.location}.{key}"
        return cast(Located, self.get(key, absent))


def parse_yaml(source: str, file: str) -> Located:
    try:
        root = yaml.compose(source, Loader=yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        line = f":{mark.line + 1}:{mark.column + 1}" if mark else ""
        pasted = re.search(r"(?m)^[ \w-]*:?\u00a0", source)  # Text from a web page often has these.
        number = pasted and source.count("\n", 0, pasted.end()) + 1
        hint = f". Line {number} has a no-break space, where YAML needs a plain one" if pasted else ""
        raise InputError(f"{file}{line}: not valid YAML: {error.problem}{hint}") from None
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{file}: not valid YAML: {str(error).splitlines()[0]}") from None
    if root is None:
        raise InputError(f"{file}: the file is empty; a deployment needs name, windows and charts")
    require_bounded(root, file)
    return _convert(root, file, "")


def _convert(node: yaml.Node, file: str, path: str) -> Located:
    value: Located
    if isinstance(node, yaml.MappingNode):
        value = _merge(node, file, path)
    elif isinstance(node, yaml.SequenceNode):
        value = YamlList(_convert(item, file, path) for item in node.value)
    else:
        value = YamlScalar(node.value)
        value.node = node
    mark = node.start_mark
    value.location = f"{file}:{mark.line + 1}:{mark.column + 1}: {path}".removesuffix(": ")
    return value


def _merge(node: yaml.MappingNode, file: str, path: str) -> YamlMapping:
    """Returns the keys and values of a mapping, with those that `<<` merges in."""
    own: dict[str, Any] = {}
    merged: dict[str, Any] = {}
    for key_node, value in node.value:
        written = _convert(key_node, file, path)
        key = YamlScalar(as_text(written))
        vars(key).update(vars(written))
        if key in own:
            key.refuse(f"'{key}' is given twice")
        if key != "<<":
            own[key] = key, _convert(value, file, f"{path}.{key}".removeprefix("."))
            continue
        lone = [] if value.tag == _NULL else [value]
        for source in value.value if isinstance(value, yaml.SequenceNode) else lone:
            if source.end_mark.index > key_node.start_mark.index:
                key.refuse("'<<' takes the alias of an earlier mapping")
            inherited = as_mapping(_convert(source, file, path))
            # Of two sources with one key, the earlier wins.
            merged = {name: (name, each) for name, each in inherited.items()} | merged
    return YamlMapping((merged | own).values())


def is_null(value: object) -> bool:
    return isinstance(value, YamlScalar) and value.node.tag == _NULL


def as_text(value: Any) -> str:
    if isinstance(value, YamlList | YamlMapping):
        value.refuse("expected a single value, not a list or a mapping")
    return str(value).strip() or value.refuse("a value is missing")


def as_list(value: Any) -> list[Any]:
    """Takes a lone value as a list of one."""
    if isinstance(value, list):
        return value
    return [] if is_null(value) else [value]


def as_mapping(value: Any) -> YamlMapping:
    if not (isinstance(value, dict) or is_null(value)):
        value.refuse("expected keys and values, such as {key: value}")
    mapping = YamlMapping(value if isinstance(value, dict) else {})
    mapping.location = getattr(value, "location", "")
    return mapping


def as_plain(value: Any) -> object:
    """Drops the locations, so that the value can be written as YAML again."""
    if isinstance(value, dict):
        return {str(key): as_plain(each) for key, each in value.items()}
    if isinstance(value, list):
        return [as_plain(each) for each in value]
    return None if is_null(value) else str(value)
