"""Names the periods of a window in one time zone, and finds the one that a reader means."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from zoneinfo import ZoneInfo

from hitparade.config.windows import Calendar, Seasons, Window
from hitparade.core.clock import Instant, format_instant, now, parse_instant
from hitparade.core.errors import ParameterError

PERIOD = "period"
PREVIOUS = "previous"

_MOST_SUGGESTED = 5
_LONGEST_NAME = 100


class NoFinalError(ParameterError):
    """The period that was asked for is unknown, is still open, or has no final board."""

    def __init__(self, message: str, field: str | None = PERIOD, valid: Sequence[str] | None = None) -> None:
        super().__init__(message, field, valid)


@dataclass(frozen=True)
class NamedPeriod:
    name: str
    first_day: str
    start: Instant
    end: Instant | None
    """It is None for a last season, which never ends."""

    def holds(self, as_of: Instant) -> bool:
        """Says whether a board of that time is of this period. The board at its very end is its final."""
        return self.start < as_of and (self.end is None or as_of <= self.end)

    def is_called(self, text: str) -> bool:
        return text in (self.name, self.first_day)


def period_at(window: Window, as_of: Instant, timezone: str) -> NamedPeriod:
    """Returns the period of a board of that time, or the first season if none has begun.

    `timezone` is the deployment's, in which seasons have their days.
    """
    kind = window.kind
    assert isinstance(kind, Calendar | Seasons)
    start = kind.start(max(as_of, kind.starts[0] + 1) if isinstance(kind, Seasons) else as_of)
    days = kind if isinstance(kind, Calendar) else Calendar("day", timezone)
    return NamedPeriod(kind.name(start), days.name(start), start, kind.end(start))


def no_periods(window: str, field: str = PERIOD) -> ParameterError:
    return ParameterError(f"{window} has no periods: only a calendar or seasons window has finals", field)


def none_closed(window: str) -> NoFinalError:
    return NoFinalError(
        f"no period of {window} has a final board yet. The first batch run after a period stores it, "
        "and `hitparade batch hourly --as-of END` stores that of an earlier one."
    )


def still_open(period: NamedPeriod) -> NoFinalError:
    if period.end is None:
        return NoFinalError(f"the period '{period.name}' is still open: it is the last, and has no end")
    return NoFinalError(
        f"the period '{period.name}' is still open: the first batch run from "
        f"{format_instant(period.end)} on stores its final board"
    )


def find_final(
    window: Window, text: str, ends: Sequence[Instant], last_run: Instant | None, timezone: str
) -> NamedPeriod:
    """Finds a period among those with these `ends`. `last_run` is the time of the last batch run."""
    if not window.has_finals:
        raise no_periods(window.name)
    if text == PREVIOUS:
        if not ends:
            raise none_closed(window.name)
        return period_at(window, ends[-1], timezone)
    if (period := _called(window, text, timezone)) and period.end in ends:
        return period
    latest = [period_at(window, end, timezone).name for end in ends[-_MOST_SUGGESTED:]]
    if period is None:
        raise NoFinalError(
            f"unknown period '{text[:_LONGEST_NAME]}': give '{PREVIOUS}', or a period's name or first day"
            + (f", such as {latest[-1]}" if latest else ""),
            valid=[PREVIOUS, *reversed(latest)],
        )
    if period.start > now():
        raise NoFinalError(f"the period '{period.name}' has not begun")
    if period.end is None or last_run is None or period.end > last_run:
        raise still_open(period)
    raise NoFinalError(
        f"the period '{period.name}' has no final board: "
        f"`hitparade batch hourly --as-of {format_instant(period.end)}` stores it"
    )


def _called(window: Window, text: str, timezone: str) -> NamedPeriod | None:
    if isinstance(window.kind, Seasons):
        seasons = [period_at(window, window.kind.starts[0], timezone)]
        while (end := seasons[-1].end) is not None and end <= max(now(), window.kind.starts[-1]):
            seasons.append(period_at(window, end + 1, timezone))
        named = {each.first_day: each for each in seasons} | {each.name: each for each in seasons}
        return named.get(text)
    assert isinstance(window.kind, Calendar)
    with suppress(ValueError, OverflowError):
        if re.fullmatch(r"\d{4}-\d\d-\d\d", text):
            noon = parse_instant(f"{text}T12:00", ZoneInfo(window.kind.timezone))
            if (period := period_at(window, noon, timezone)).is_called(text):
                return period
    return None
