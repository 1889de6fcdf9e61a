"""Guesses a first deployment file from a sample's column names and values."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from hitparade.config.model import BUILT_IN_FIELDS
from hitparade.config.read_fields import RESERVED
from hitparade.core.errors import InputError
from hitparade.events.files.conventions import MOST
from hitparade.events.times.spellings import (
    NUMBER_DATES,
    ORDER_EVIDENCE,
    YEAR_FIRST,
    YEAR_LAST,
    from_written_out,
)
from hitparade.events.values import NO_VALUE

_Sample = Mapping[str, list[str]]

# These match a column's words joined by _, in order of preference.
_NAMES = {
    "ts": ["ts|timestamp", "(.*_)?(time|timestamp|datetime|date|at|when|day)", ".*(time|date).*"],
    "item_id": [
        "(.*_)?item(_id)?",
        "(.*_)?(product|app|sku|stock|post|video|song|track|article|page|player)(_?(id|code))?",
        "(.*_)?(title|name)",
    ],
    "event_id": ["(.*_)?(event|message|transaction|order)(_?id)?|uuid|id"],
    "user_id": ["(.*_)?(user|customer|account|viewer)(_?id)?"],
    "type": ["type|event_type|action"],
}
_VALUES = "revenue|amount|total|value|quantity|units|count|price|score|points"
_MOST_LABELS = 300
_MOST_DIMENSIONS = 2

_WINDOWS = """\
windows:
  all: {all_time: true}
  day: {calendar: day}
  week: {rolling: 7d, step: 1h}
"""


def draft(path: Path, sample: _Sample, rows: int, encoding: str | None = None) -> str:
    sample = {name: values for name, values in sample.items() if values}
    columns = _built_in(path, sample)
    times = sample[columns["ts"]]
    types = dict[str, str]()
    others = [name for name in sample if name not in columns.values()]
    for source in others:
        name = _field_name(source, [*BUILT_IN_FIELDS, *types])
        types[name] = _type(source, sample[source])
        columns[name] = source
    by = [name for name, kind in types.items() if kind == "label" and len(set(sample[columns[name]])) > 1]
    split = f", by: [{', '.join(by[:_MOST_DIMENSIONS])}]" if by else ""
    sums = [n for n, kind in types.items() if kind in ("integer", "decimal") and re.search(_VALUES, n)]
    title = re.sub(r"[^A-Za-z0-9]+", "_", path.name.partition(".")[0]).strip("_")[:64].lower() or "charts"
    lines = [
        f"# A draft, guessed from {rows:,} rows. Edit it, and try it with `hitparade check`.",
        f"name: {_quoted(title)}",
        "timezone: UTC  # of calendar windows, and of times with no offset",
        *([f"encoding: {_quoted(encoding)}"] if encoding else []),
        *_date_order(list(map(from_written_out, times))),
        *(f"time_numbers: {name}" for name, look in NUMBER_DATES.items() if _mostly(look, times)),
        *_section("fields", types.items()),
        *_section("columns", ((name, _quoted(source)) for name, source in columns.items() if name != source)),
        "",
        _WINDOWS,
        "charts:",
        f"  popular: {{sum: 1{split}}}",
        *(f'  by_{name[:60]}: {{sum: "`{name}`"{split}}}' for name in sums[:3]),
    ]
    return "\n".join(lines) + "\n"


def _built_in(path: Path, sample: _Sample) -> dict[str, str]:
    found: dict[str, str] = {}

    def choose(field: str, fits: Callable[[list[str]], bool], patterns: Iterable[str]) -> None:
        free = [name for name, values in sample.items() if name not in found.values() and fits(values)]
        for pattern in (field, *patterns):
            for name in free:
                if re.fullmatch(pattern, _words(name)):
                    found.setdefault(field, name)

    def are_dates(values: list[str]) -> bool:
        return _mostly(f"{YEAR_FIRST}|{YEAR_LAST}", list(map(from_written_out, values)))

    choose("ts", lambda values: are_dates(values) or _mostly(r"\d{5,17}([.,]\d+)?", values), _NAMES["ts"])
    choose("ts", are_dates, [".*"])
    choose("item_id", bool, _NAMES["item_id"])
    # An order's id may stand on several rows, and they would count as one event.
    choose("event_id", lambda values: len(set(values)) == len(values), _NAMES["event_id"])
    for field in ("user_id", "type"):
        choose(field, bool, _NAMES[field])
    choose("item_id", bool, [".*id", ".*"])
    if missing := [what for field, what in {"ts": "times", "item_id": "items"}.items() if field not in found]:
        raise InputError(f"{path}: no column holds {missing[0]}. It has: {', '.join(list(sample)[:30])}.")
    return {name: found[name] for name in BUILT_IN_FIELDS if name in found}


def _type(source: str, values: list[str]) -> str:
    given = [value for value in values if value.lower() not in NO_VALUE] or values
    has_leading_zero = any(re.match(r"0\d", value) for value in given)
    is_code = has_leading_zero or re.fullmatch(r"(.*_)?(id|no|code|zip)", _words(source))
    if _mostly("(?i)true|false|yes|no", given):
        return "boolean"
    if not is_code and _mostly(r"[-+]?[\d.,' ]*\d", given):
        return "integer" if all(re.fullmatch(r"[-+]?\d{1,18}", value) for value in given) else "decimal"
    return "label" if not is_code and len(set(values)) <= min(_MOST_LABELS, len(values) // 2) else "string"


def _date_order(times: list[str]) -> list[str]:
    if not _mostly(YEAR_LAST, times):
        return []
    shown = [order for order, sign in ORDER_EVIDENCE.items() if any(re.match(sign, t) for t in times)]
    if len(shown) == 1:
        return [f"date_order: {shown[0]}"]
    return ["# date_order: day-first  # or month-first: the sample does not show which, so choose one"]


def _mostly(pattern: str, values: list[str]) -> bool:
    return sum(bool(re.fullmatch(pattern, value[:200])) for value in values) >= MOST * len(values)


def _words(source: str) -> str:
    return "_".join(re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", source).lower()))


def _field_name(source: str, taken: list[str]) -> str:
    name = _words(source)[:50] or "field"
    name = f"my_{name}" if name in RESERVED or name[0].isdigit() else name
    return next(each for n in range(1, len(taken) + 2) if (each := name + f"_{n}" * (n > 1)) not in taken)


def _quoted(text: str) -> str:
    is_plain = re.fullmatch(r"[A-Za-z][\w. ]*", text, re.ASCII) and text.lower() != "null"
    return text if is_plain else json.dumps(text, ensure_ascii=not text.isprintable())


def _section(title: str, pairs: Iterable[tuple[str, str]]) -> list[str]:
    lines = [f"  {_quoted(key)}: {value}" for key, value in pairs]
    return ["", f"{title}:", *lines] if lines else []
