"""The six kinds of window. A span window knows where it starts; a fading one, its half-lives."""

from dataclasses import dataclass
from datetime import datetime, time, timedelta
from typing import Literal, TypeAlias
from zoneinfo import ZoneInfo

from hitparade.clock import Duration, Instant, to_datetime, to_instant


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
    unit: Literal["day", "week", "month"]
    timezone: str

    def start(self, as_of: Instant) -> Instant:
        zone = ZoneInfo(self.timezone)
        day = to_datetime(as_of - 1).astimezone(zone).date()
        if self.unit == "week":
            day -= timedelta(days=day.weekday())
        elif self.unit == "month":
            day = day.replace(day=1)
        return to_instant(datetime.combine(day, time(), zone))


@dataclass(frozen=True)
class Seasons:
    starts: tuple[Instant, ...]

    def start(self, as_of: Instant) -> Instant:
        """Before the first season this is `as_of` itself: a span that holds nothing."""
        return max((start for start in self.starts if start < as_of), default=as_of)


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

    def start(self, as_of: Instant) -> Instant | None:
        """The earliest `ts` that counts at `as_of`, or None if no event is too old."""
        return None if isinstance(self.kind, Fading) else self.kind.start(as_of)

    def closes_at(self, as_of: Instant) -> bool:
        """Whether a day, week, month or season ends exactly at `as_of`."""
        if not isinstance(self.kind, Calendar | Seasons):
            return False
        return self.kind.start(as_of) < as_of == self.kind.start(as_of + 1)
