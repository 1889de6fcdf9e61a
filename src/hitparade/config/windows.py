"""Defines the six kinds of window. A span window knows where it starts, and a fading one its half-lives."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, time, timedelta
from typing import Literal, NamedTuple, TypeAlias, get_args
from zoneinfo import ZoneInfo

from hitparade.core.clock import DAY, HOUR, Duration, Instant, to_datetime, to_instant

CalendarUnit: TypeAlias = Literal["day", "week", "month", "quarter", "year"]
Weekday: TypeAlias = Literal["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]

_MONTHS = {"month": 1, "quarter": 3, "year": 12}
_MOST_DAYS = {"day": 1, "week": 7, "month": 31, "quarter": 92, "year": 366}


class LocalZones(NamedTuple):
    """Gives some values of one field a time zone of their own."""

    field: str
    zones: tuple[tuple[str, str], ...]
    """Holds each value with its zone, in order."""


@dataclass(frozen=True)
class AllTime:
    def start(self, as_of: Instant) -> Instant | None:
        return None


@dataclass(frozen=True)
class Rolling:
    length: Duration
    step: Duration

    def start(self, as_of: Instant) -> Instant:
        return -(-as_of // self.step) * self.step - self.length


@dataclass(frozen=True)
class Calendar:
    unit: CalendarUnit
    timezone: str
    starts: Weekday = "monday"
    """A week starts on this day."""
    local: LocalZones | None = None
    """These values have other zones. `start`, `end` and `name` are those of every other value."""

    def local_to(self, value: str | None) -> "Calendar":
        """Returns the calendar of one zone: that of this value of the field."""
        zones = dict(self.local.zones if self.local else ())
        return replace(self, timezone=zones.get(value or "", self.timezone), local=None)

    def other_zones(self) -> dict["Calendar", list[str]]:
        """Returns the calendar of each zone but `timezone`, with the values that have it."""
        values: dict[str, list[str]] = {}
        for value, zone in self.local.zones if self.local else ():
            if zone != self.timezone:
                values.setdefault(zone, []).append(value)
        return {replace(self, timezone=zone, local=None): own for zone, own in values.items()}

    def every_zone(self) -> list["Calendar"]:
        return [self.local_to(None), *self.other_zones()]

    @property
    def longest(self) -> Duration:
        return _MOST_DAYS[self.unit] * DAY + 3 * HOUR  # The clocks may change on the way.

    def start(self, as_of: Instant) -> Instant:
        zone = ZoneInfo(self.timezone)
        day = to_datetime(as_of - 1).astimezone(zone).date()
        if self.unit == "week":
            day -= timedelta(days=(day.weekday() - get_args(Weekday).index(self.starts)) % 7)
        elif self.unit in _MONTHS:
            day = day.replace(month=day.month - (day.month - 1) % _MONTHS[self.unit], day=1)
        return to_instant(datetime.combine(day, time(), zone))

    def end(self, ts: Instant) -> Instant:
        return self.start(self.start(ts + 1) + self.longest)

    def name(self, start: Instant) -> str:
        return to_datetime(start).astimezone(ZoneInfo(self.timezone)).date().isoformat()


@dataclass(frozen=True)
class Seasons:
    starts: tuple[Instant, ...]
    names: tuple[str, ...] = field(default=(), repr=False, compare=False)

    def start(self, as_of: Instant) -> Instant:
        """Before the first season this is `as_of` itself: a span that holds nothing."""
        return max((start for start in self.starts if start < as_of), default=as_of)

    def end(self, ts: Instant) -> Instant | None:
        later = [start for start in self.starts if start > ts]
        return min(later) if 0 < len(later) < len(self.starts) else None

    def name(self, start: Instant) -> str:
        return self.names[self.starts.index(start)]


@dataclass(frozen=True, kw_only=True)
class RecurringSeasons(Seasons):
    """After the last one listed, a season starts every so many days, at the same local time."""

    days: int
    timezone: str

    def start(self, as_of: Instant) -> Instant:
        return super().start(as_of) if as_of <= self.starts[-1] else self._nth(self._repeats(as_of - 1))

    def end(self, ts: Instant) -> Instant | None:
        return super().end(ts) if ts < self.starts[-1] else self._nth(self._repeats(ts) + 1)

    def name(self, start: Instant) -> str:
        """One that is not listed goes by its number among all, counting on from any higher listed number."""
        listed = max([len(self.starts), *(int(name) for name in self.names if name.isdecimal())])
        return super().name(start) if start in self.starts else str(listed + self._repeats(start))

    def _nth(self, repeats: int) -> Instant:
        last = to_datetime(self.starts[-1]).astimezone(ZoneInfo(self.timezone))
        return to_instant(last + timedelta(days=self.days * repeats) if repeats else last)

    def _repeats(self, ts: Instant) -> int:
        """A change of the clocks puts the division off by one at most."""
        about = (ts - self.starts[-1]) // (self.days * DAY)
        return next(repeats for repeats in (about + 1, about, about - 1) if self._nth(repeats) <= ts)


@dataclass(frozen=True)
class Decay:
    half_life: Duration
    min_score: float


@dataclass(frozen=True)
class Velocity:
    fast: Duration
    slow: Duration
    floor: float
    market: bool
    min_score: float
    min_events: float


Span: TypeAlias = AllTime | Rolling | Calendar | Seasons
Fading: TypeAlias = Decay | Velocity


@dataclass(frozen=True)
class Window:
    name: str
    kind: Span | Fading
    top: int | None = None
    lock_after: Duration | None = field(default=None, compare=False)
    """A period's final boards no longer change once it has been over for this long."""

    @property
    def has_finals(self) -> bool:
        return isinstance(self.kind, Calendar | Seasons)

    @property
    def local(self) -> LocalZones | None:
        return self.kind.local if isinstance(self.kind, Calendar) else None

    def local_to(self, dimensions: Mapping[str, str | None]) -> "Window":
        """Returns the window as the board with these values has it: in one time zone."""
        if not (isinstance(self.kind, Calendar) and self.kind.local):
            return self
        return replace(self, kind=self.kind.local_to(dimensions.get(self.kind.local.field)))

    def every_zone(self) -> list["Window"]:
        """Returns all that `local_to` can give."""
        return list(self.boards_by_zone())

    def boards_by_zone(self) -> dict["Window", list[dict[str, str]]]:
        """Gives each of `every_zone` the values that `local_to` takes to it."""
        boards: dict[Window, list[dict[str, str]]] = {self.local_to({}): [{}]}
        if isinstance(self.kind, Calendar) and self.kind.local:
            for kind, values in self.kind.other_zones().items():
                boards[replace(self, kind=kind)] = [{self.kind.local.field: value} for value in values]
        return boards

    def earliest_start(self, as_of: Instant) -> Instant | None:
        """Returns the earliest `ts` that counts at `as_of` on any board."""
        return min((x for each in self.every_zone() if (x := each.start(as_of)) is not None), default=None)

    def start(self, as_of: Instant) -> Instant | None:
        """Returns the earliest `ts` that counts at `as_of`, or None if no event is too old."""
        return None if isinstance(self.kind, Fading) else self.kind.start(as_of)

    def period_end(self, ts: Instant) -> Instant | None:
        """Returns the end of the calendar period or season that holds `ts`, or None if it has none."""
        return self.kind.end(ts) if isinstance(self.kind, Calendar | Seasons) else None

    def closes_at(self, as_of: Instant) -> bool:
        """Says whether a calendar period or a season ends exactly at `as_of`."""
        return self.period_end(as_of - 1) == as_of
