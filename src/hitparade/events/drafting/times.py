"""Chooses the time, and the settings with which it can be read."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cache

import pyarrow as pa
import pyarrow.compute as pc

from hitparade.config.loader import load_deployment
from hitparade.config.model import Deployment, Field, TimeNumbers
from hitparade.events.columns import read_column
from hitparade.events.drafting.column import SampleColumn, words
from hitparade.events.drafting.vocabulary import CODE
from hitparade.events.drafting.zones import guess_zone
from hitparade.events.joining import text_of
from hitparade.events.times import spellings
from hitparade.events.times.columns import with_year_first, without_written_out

_NAMES = r".*(time|date|datum|fecha|epoch).*|(.*_)?(ts|uts|at|on|when|day|created|dt)(_(ms|us|ns|utc))?"
_DAY_NAMES = r".*(date|datum|fecha).*|(.*_)?(ts|at|on|day|dt)|column_\d+"
_LATER = (
    "fulfilled|shipped|ship|delivered|delivery|updated|modified|cancell?ed|closed|refunded|due|expires?"
    "|expiry|available|birth|release|released|signup|registered|joined|settlement"
)
_FIRST = "ts|timestamp|created|ordered|order|purchased?|placed|played|occurred|event|transaction|invoice|sale"
_CLOCK = r"(?i)\d\d?:\d\d(:\d\d([.,]\d+)?)?\s*([ap]\.?m\.?)?\s*([a-z]{1,5}|[-+][\d:]+)?|\d\d? ?[ap]m"
_WITH_TIME_OF_DAY = r"(?:0[1-9]|[1-9]\d?):\d\d|:(?:0[1-9]|[1-5]\d)|\d{9}|^\d+[.,]\d+$"
_DURATIONS = "duration|length|lap|finish|elapsed|pace|spent"
_RECENT_EPOCH = r"1\d{9}(\d{3}){0,3}(\.\d+)?"


@dataclass(frozen=True)
class Time:
    columns: tuple[SampleColumn, ...]
    timezone: str
    date_order: spellings.DateOrder | None
    is_order_shown: bool
    time_numbers: TimeNumbers | None
    misses: int
    """This many rows have no time that can be read."""
    is_ahead: bool


@cache
def plain_deployment() -> Deployment:
    """Returns a deployment that states nothing about how to read values."""
    return replace(load_deployment("counters"), timezone="UTC", date_order=None, time_numbers=None, unique=())


def looks_like_time(text: str, least_digits: int = 5) -> bool:
    pattern = (
        rf"{spellings.YEAR_FIRST}|{spellings.YEAR_LAST}|\d{{8}}T\d{{6}}.*|\d{{{least_digits},}}([.,]\d+)?"
    )
    return bool(re.fullmatch(pattern, spellings.from_written_out(text[:200])))


def find_times(columns: Sequence[SampleColumn]) -> list[Time]:
    """Returns every way to give the rows a time, with the best first."""
    readings = (read_as_time(parts, columns) for parts in _candidates(columns))
    times = [time for time in readings if time.misses < len(time.columns[0].texts)]
    # A lap's `time` in milliseconds looks like a count of days, so it is the time only if nothing else is.
    sure = [time for time in times if not time.time_numbers or time.columns[0].is_named(_DAY_NAMES)]
    return sorted(sure or times, key=_preference)


def read_as_time(parts: tuple[SampleColumn, ...], columns: Sequence[SampleColumn]) -> Time:
    texts = _joined(parts)
    date_order, is_order_shown = _date_order(parts[0])
    time_numbers = _time_numbers(parts[0])
    zone = guess_zone(parts[-1], columns)
    settings = replace(plain_deployment(), timezone=zone, date_order=date_order, time_numbers=time_numbers)
    distinct = texts.drop_null().unique()
    standard = without_written_out(distinct)
    standard = with_year_first(standard, date_order) if date_order else standard
    instants = read_column(standard, "timestamp", settings)
    misses = len(texts) - pc.is_in(texts, distinct.filter(instants.is_valid())).true_count
    tomorrow = pa.scalar(datetime.now(UTC) + timedelta(days=1), instants.type)
    is_ahead = bool(pc.greater(instants, tomorrow).true_count)
    return Time(parts, zone, date_order, is_order_shown, time_numbers, misses, is_ahead)


def _candidates(columns: Sequence[SampleColumn]) -> Iterator[tuple[SampleColumn, ...]]:
    clocks = [column for column in columns if _is_clock(column)]
    for column in filter(_may_be_time, columns):
        is_date = not column.has(_WITH_TIME_OF_DAY) or column.has_only(r"(?i)\S+ 12:00(:00)? ?am")
        if is_date and (others := [clock for clock in clocks if clock is not column]):
            yield column, min(others, key=lambda clock: _distance(column, clock, columns))
        yield (column,)


def _is_clock(column: SampleColumn) -> bool:
    is_compact = column.mentions("time") and column.has_only(r"[012]?\d[0-5]\d[0-5]\d")
    return (is_compact or column.has_only(_CLOCK)) and not column.mentions(_DURATIONS)


def _may_be_time(column: SampleColumn) -> bool:
    values = column.first_values
    if 2 * sum(looks_like_time(text, least_digits=20) for text in values) >= len(values):
        return True
    # A bare number may be anything, so its name has to agree.
    if column.is_named(_NAMES) and not column.mentions(_DURATIONS):
        return bool(_time_numbers(column)) or column.has(r"^\d{9,19}(\.\d+)?$")
    is_nameless = column.is_named(r"column_\d+") and _time_numbers(column) == "yyyymmdd"
    return is_nameless or (column.has_only(_RECENT_EPOCH) and not column.is_named(CODE))


def _distance(date: SampleColumn, clock: SampleColumn, columns: Sequence[SampleColumn]) -> tuple[int, float]:
    """`Order Time` goes with `Order Date`. Otherwise the nearest does, and one that follows is nearer."""
    different = set(words(date.name).split("_")) ^ set(words(clock.name).split("_"))
    return len(different - {"date", "time"}), abs(columns.index(clock) - columns.index(date) - 0.5)


def _preference(time: Time) -> tuple[int, ...]:
    first = time.columns[0]
    is_of_envelope = first.name in ("ts_ms", "payload.ts_ms")
    return (
        time.misses,
        time.is_ahead,
        first.name.lower() != "ts",
        first.mentions(_LATER),
        is_of_envelope,
        first.short_name.count("."),
        not first.is_named(_NAMES),
        -len(time.columns),
        not first.mentions(_FIRST),
        not first.has(r":\d\d|\d{9}"),
    )


def _joined(parts: tuple[SampleColumn, ...]) -> pa.Array:
    if len(parts) == 1:
        return parts[0].texts
    field = Field("ts", "timestamp", "ts", ("ts",), tuple(part.name for part in parts))
    nothing = pa.nulls(len(parts[0].texts), pa.string())
    texts = [nothing, *(part.texts for part in parts), nothing]
    return text_of(field, {source.name: each for source, each in zip(field.sources, texts, strict=True)})


def _date_order(column: SampleColumn) -> tuple[spellings.DateOrder | None, bool]:
    """Returns the order of day and month, and whether the dates show it."""
    dates = without_written_out(column.distinct)
    dates = dates.filter(pc.match_substring_regex(dates, spellings.YEAR_LAST))
    if not len(dates):
        return None, True
    signs = spellings.ORDER_EVIDENCE
    shown = {order: pc.match_substring_regex(dates, signs[order]).true_count for order in signs}
    if any(shown.values()):
        return max(shown, key=shown.__getitem__), True
    # A sample tends to cover few months, so the part that varies more is the day.
    parts = pc.extract_regex(dates, r"0?(?P<one>\d+)[/.]0?(?P<other>\d+)")
    lead = len(parts.field("one").unique()) - len(parts.field("other").unique())
    is_day_first = lead > 0 if lead else not (column.has(r"^\d+/") and not column.has(r" (1[3-9]|2\d):"))
    return "day-first" if is_day_first else "month-first", False


def _time_numbers(column: SampleColumn) -> TimeNumbers | None:
    # Today is about 20,000 days after 1970, and about 46,000 after a spreadsheet's first.
    looks: dict[TimeNumbers, str] = {"epoch_days": r"[12]\d{4}$"}
    looks["yyyymmdd"] = spellings.NUMBER_DATES["yyyymmdd"]
    looks["spreadsheet"] = spellings.NUMBER_DATES["spreadsheet"]
    for kind, pattern in looks.items():
        if 2 * sum(bool(re.match(pattern, text)) for text in column.first_values) > len(column.first_values):
            return kind
    return None
