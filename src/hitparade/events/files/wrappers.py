"""Finds the list of records in a JSON object that only wraps it, as `{"orders": [...]}` does."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from hitparade.config.model import ELEMENT_KEY, Deployment, column_key
from hitparade.core.errors import InputError
from hitparade.events.files.json_stream import DEEPEST_OUTLINE, LONGEST_VALUE, BrokenJsonError, JsonStream
from hitparade.events.files.names import leads_to
from hitparade.events.files.source import SourceFile
from hitparade.events.joining import fields_among
from hitparade.events.records import as_raw, record_texts

_MOST_EMPTY_PAGES = 100


@dataclass(frozen=True)
class Wrapper:
    path: tuple[str, ...]
    """These keys lead to the list."""
    frame: dict[str, Any] | None = None
    """If the deployment's paths start at the wrapper, each record is this with one element for the list."""

    def records(self, stream: JsonStream) -> Iterator[tuple[str, object]]:
        """Yields the text and the value of each record. A file may hold several pages, each one wrapped."""
        while stream.peek():
            if stream.skip("[]"):
                continue
            for position, (raw, element) in enumerate(_elements_at(stream, self.path)):
                if self.frame is None:
                    yield raw, element
                else:
                    record = _replaced(self.frame, self.path, element) | {ELEMENT_KEY: str(position)}
                    yield as_raw(record), record


def find_wrapper(source: SourceFile, deployment: Deployment) -> Wrapper | None:
    """Returns None if the file's first value is a record in itself, and short enough to be read as one."""
    if not (start := read_opening(source)):
        return None
    lists = start.lists
    if on_path := [path for path in lists if leads_to(".".join(map(column_key, path)), deployment.each)]:
        if not (start.is_long and start.is_alone):
            return None
        frame = start.outline
        for path in lists:  # The outline has only the start of each.
            frame = _replaced(frame, path, [])
        return Wrapper(on_path[0], frame)
    required = set(deployment.required_fields) - _named_fields([source.partitions], deployment)
    own = _named_fields([start.outline], deployment)
    found = [
        path
        for path, elements in lists.items()
        if elements and _named_fields(elements, deployment) >= required
    ]
    names = [".".join(path) for path in found]
    if own >= required:
        if not (found and start.is_alone):
            return None
        names.append("the object around it")
    if len(names) > 1:
        raise InputError(
            f"{source.path}: both {names[0]} and {names[1]} hold events. Choose one with `each: {names[0]}`, "
            "and begin the paths under `columns` with it."
        )
    # An export's last page may be empty.
    is_empty_page = start.is_alone and own.isdisjoint(required) and [*lists.values()] == [[]]
    return Wrapper(next(iter(found or lists))) if found or is_empty_page else None


class Opening(NamedTuple):
    outline: dict[str, Any]
    """This is the file's first object, with only the first elements of its lists."""
    lists: dict[tuple[str, ...], list[Any]]
    """Where one of its lists is empty, this has that of a later object."""
    is_long: bool
    is_alone: bool


def read_opening(source: SourceFile) -> Opening | None:
    """Returns None unless the file starts with an object that has a list."""
    with source.open_text(newline="") as file:
        stream = JsonStream(file)
        try:
            is_in_array = stream.skip("[")
            outline = stream.outline() if stream.peek() == "{" else {}
        except BrokenJsonError:
            return None
        lists = dict(lists_in(outline))
        is_long = stream.characters_read >= LONGEST_VALUE
        is_alone = not (is_in_array or stream.peek())
        with suppress(BrokenJsonError):
            for _ in range(_MOST_EMPTY_PAGES):
                if not lists or any(lists.values()) or stream.peek() != "{":
                    break
                lists |= {path: elements for path, elements in lists_in(stream.outline()) if path in lists}
    return Opening(outline, lists, is_long, is_alone) if lists else None


def lists_in(value: object, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], list[Any]]]:
    """Yields the lists that are inside no other list, each with the keys that lead to it."""
    if type(value) is list:
        yield path, value
    elif type(value) is dict and len(path) < DEEPEST_OUTLINE:
        for key, inner in value.items():
            yield from lists_in(inner, (*path, key))


def _named_fields(records: Sequence[object], deployment: Deployment) -> set[str]:
    parts = record_texts(((0, "", record) for record in records), deployment)
    return fields_among({name for part in parts for name in part.named}, deployment)


def _elements_at(stream: JsonStream, path: Sequence[str]) -> Iterator[tuple[str, Any]]:
    """Yields the elements of the list at that path. Any other value is handed on whole, so none is lost."""
    if not path and stream.peek() == "[":
        yield from stream.elements()
    elif path and stream.peek() == "{":
        others = {}
        has_path = False
        for key in stream.keys():  # noqa: SIM118
            if key == path[0]:
                has_path = True
                yield from _elements_at(stream, path[1:])
            else:
                others[key] = stream.outline()
        if not has_path:
            yield as_raw(others), others
    elif (whole := stream.value())[1] is not None:
        yield whole


def _replaced(outer: dict[str, Any], path: Sequence[str], value: object) -> dict[str, Any]:
    return outer | {path[0]: _replaced(outer[path[0]], path[1:], value) if path[1:] else value}
