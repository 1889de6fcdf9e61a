"""Writes the choices down as a deployment file."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from hitparade.config.model import DEFAULT_ENCODING, column_key
from hitparade.core.console import counted
from hitparade.events.drafting.charts import DraftChart, find_charts, find_dimensions
from hitparade.events.drafting.choices import Choices, choose
from hitparade.events.drafting.column import SampleColumn
from hitparade.events.drafting.fields import declare
from hitparade.events.drafting.kinds import NUMBERS
from hitparade.events.drafting.sample import find_layout
from hitparade.events.drafting.yaml_text import alternatives, flow, line, one_or_flow, quoted, section
from hitparade.events.files.folders import find_files
from hitparade.events.files.source import SourceFile
from hitparade.events.files.staging import explained

_MOST_FILES = 100
_UNSURE = "the sample does not show which, so check this"
_WINDOWS = ["all: {all_time: true}", "day: {calendar: day}", "week: {rolling: 7d, step: 1h}"]
_OTHER_MEASURES = {"max": "or sum, or last", "min": "or mean", "mean": "min_events leaves out items with few"}

_Fields = Mapping[SampleColumn, str]


def draft(
    argument: str, encoding: str | None = None, item: Sequence[str] = (), time: Sequence[str] = ()
) -> str:
    """Drafts a deployment for a file or a folder. `item` and `time` name columns, in place of a guess."""
    files = find_files([argument])[0][:_MOST_FILES]
    with explained(files[0]):
        sources = [SourceFile.inspect(path, encoding or DEFAULT_ENCODING) for path in files]
        # A folder's other files are of the same export only if they are partitions of it.
        alike = [each for each in sources[1:] if each.partitions and each.kind == sources[0].kind]
        choices = choose(find_layout([sources[0], *alike]), item, time)
    charts = find_charts(choices)
    dimensions = find_dimensions(choices)
    needed = [*dimensions, *_operations(choices)]
    needed += [column for chart in charts for column in (*chart.factors, chart.currency) if column]
    fields = declare(choices, needed)
    names = {**fields, **dict.fromkeys(choices.types[:1], "type")}
    lines = [
        *_opening(choices, Path(argument)),
        *([line("encoding", quoted(encoding))] if encoding else []),
        *_conventions(choices),
        *_shape(choices),
        *section("fields", [line(quoted(name), choices.kinds.types[each]) for each, name in fields.items()]),
        *section("columns", list(_columns(choices, fields))),
        *_orders(choices, fields),
        *section("windows", _WINDOWS),
        *section("charts", [_chart(chart, dimensions, names, choices) for chart in charts]),
    ]
    return "\n".join(lines) + "\n"


def _opening(choices: Choices, path: Path) -> Iterator[str]:
    sample = choices.sample
    rows = f"{'' if sample.is_whole else 'the first '}{counted(sample.rows, 'row')}"
    yield f"# A draft, guessed from {rows}. Edit it, and try it with `hitparade check`."
    if sample.unreadable:
        yield f"# {counted(sample.unreadable, 'other row')} cannot be read. `hitparade rank` says why."
    title = re.sub(r"[^A-Za-z0-9]+", "_", path.name.partition(".")[0]).strip("_")[:64].lower()
    yield line("name", quoted(title or "charts"))


def _conventions(choices: Choices) -> Iterator[str]:
    time = choices.times[0]
    guessed = "" if time.timezone == "UTC" else "guessed from the sample"
    yield line("timezone", time.timezone, "of calendar windows, and of times with no offset", guessed)
    if time.date_order:
        other = "month-first" if time.date_order == "day-first" else "day-first"
        yield line("date_order", time.date_order, "" if time.is_order_shown else f"or {other}: {_UNSURE}")
    if time.time_numbers:
        others = [kind for kind in ("epoch_days", "spreadsheet", "epoch") if kind != time.time_numbers]
        yield line("time_numbers", time.time_numbers, alternatives(others))
    if mark := choices.kinds.decimal_mark:
        other = "point" if mark == "comma" else "comma"
        yield line("decimal_mark", mark, "" if choices.kinds.is_mark_shown else f"or {other}: {_UNSURE}")


def _shape(choices: Choices) -> Iterator[str]:
    layout = choices.sample.layout
    if layout.sheet:
        yield line("sheets", flow([layout.sheet]), "the sheet with the most rows")
    if layout.header:
        yield line("header", flow(layout.header), "the file has no header line, so these names are made up")
    if each := choices.sample.each:
        lists = dict.fromkeys(path.lists[0] for path in layout.paths if path.lists)
        others = [quoted(name) for name in lists if name != each]
        yield line("each", quoted(each), "one event for each element", alternatives(others))


def _columns(choices: Choices, fields: _Fields) -> Iterator[str]:
    chosen = choices.times[0]
    times = [time for time in choices.times[1:] if not set(time.columns) <= set(chosen.columns)]
    others = {
        "event_id": [quoted(column.name) for column in choices.event_ids[1:]],
        "item_id": [quoted(column.name) for column in choices.item.others],
        "user_id": [quoted(column.name) for column in choices.users[1:]],
        "type": [quoted(column.name) for column in choices.types[1:]],
        "ts": [one_or_flow([column.name for column in time.columns]) for time in times],
    }
    misses = {"item_id": choices.item.texts.null_count, "ts": chosen.misses}
    for name, columns in choices.built_in.items():
        sources = [column.name for column in columns]
        warning = f"{counted(misses[name], 'row')} without one will be rejected" if misses.get(name) else ""
        if sources != [name] or name in misses:
            yield line(name, one_or_flow(sources), alternatives(others[name]), warning)
    if not choices.event_ids and any(column_key(column.name) == "event_id" for column in fields):
        yield line("event_id", "no such column", "the sample's event_id does not tell its rows apart")
    yield from (line(quoted(name), quoted(each.name)) for each, name in fields.items() if name != each.name)


def _orders(choices: Choices, fields: _Fields) -> list[str]:
    lines = []
    order = fields.get(choices.order) if choices.order else None
    if choices.is_order_and_item_unique:
        lines.append(line("unique", f"[{order}, item_id]", "remove it if an order may list an item twice"))
    elif not choices.event_ids:
        lines.append("# No column tells the rows apart, so a row that is in two files counts twice.")
    # A number is left on the first line, so that no sum counts it for each line.
    own = [(name, (column,)) for column, name in fields.items() if choices.kinds.types[column] not in NUMBERS]
    filled = [
        name
        for name, columns in (*own, *choices.built_in.items())
        if any(column in choices.first_line_only for column in columns)
    ]
    if filled:
        rule = f"{{within: {order}, fields: {flow(filled)}}}"
        lines.append(line("fill_down", rule, "these stand only on an order's first line"))
    return ["", *lines] if lines else []


def _operations(choices: Choices) -> list[SampleColumn]:
    """Returns Debezium's column `op` if the sample has updates, which would count as more events."""
    if not choices.sample.layout.envelope:
        return []
    return [column for column in choices.free if column.name in ("op", "payload.op") and column.has("^u$")]


def _chart(chart: DraftChart, dimensions: list[SampleColumn], names: _Fields, choices: Choices) -> str:
    value = " * ".join(f"`{names[column]}`" for column in chart.factors)
    value = _seconds(value, chart.clock_parts) if chart.clock_parts else value
    keys = [f'{chart.measure}: "{value}"' if value else f"{chart.measure}: 1"]
    keys += [f"where: \"`{names[column]}` <> 'u'\"" for column in _operations(choices)]
    by = [names[column] for column in dimensions]
    if chart.currency:
        keys += [f"by: {flow([names[chart.currency], *by])}", f"rollup: {flow(by)}"]
    elif by:
        keys.append(f"by: {flow(by)}")
    name = chart.name or f"by_{names[chart.factors[0]]}"
    return line(name, f"{{{', '.join(keys)}}}", _OTHER_MEASURES.get(chart.measure, ""))


def _seconds(field: str, parts: int) -> str:
    numbers = [f"cast(split_part({field}, ':', {n + 1}) as decimal(12, 6))" for n in range(parts)]
    return " + ".join(
        [*(f"{60 ** (parts - 1 - n)} * {each}" for n, each in enumerate(numbers[:-1])), numbers[-1]]
    )
