"""Reads one entry of `windows`."""

from dataclasses import dataclass
from typing import Annotated, TypeAlias
from zoneinfo import ZoneInfo

from hitparade.config import windows
from hitparade.config.document import YamlMapping, as_text
from hitparade.config.markers import Keyword, ReadAs, rule
from hitparade.config.section import ReadSoFar, Section, one_of
from hitparade.config.values import Boolean, Keyed, Quantity, Text, TimeLength, count
from hitparade.core.clock import DAY, Instant, parse_instant

_KEYS_BY_KIND = {
    "all_time": (),
    "rolling": ("step",),
    "calendar": ("starts", "lock_after"),
    "seasons": ("every", "lock_after"),
    "decay": ("min_score",),
    "velocity": ("min_score", "min_events"),
}
_TRUE = rule(bool, "must be true; for a bounded window use rolling, calendar or seasons")
_WHOLE_DAYS = rule(lambda length: length % DAY == 0, "expected whole days or weeks, such as 4w")
_OWN_STARTS = rule(
    lambda starts: 0 < len(starts) == len(set(starts.values())),
    "list one season or more as `name: start`, each with a start of its own",
)

BoardLength: TypeAlias = Annotated[int, count(100_000)]
_SeasonStart: TypeAlias = Annotated[
    Instant, ReadAs(Text, lambda text, info: parse_instant(text, ZoneInfo(info.context["timezone"])))
]


@dataclass(frozen=True)
class VelocityKeys(Section):
    fast: TimeLength
    """This half-life measures an item's rate now."""
    slow: TimeLength
    """This half-life measures an item's usual rate."""
    floor: Annotated[Quantity, rule(bool, "the floor must be above zero")] = 10.0
    """This hourly rate damps the scores of items with little history."""
    market: Boolean = True
    """If true, a rise that the rest of the board shares is no trend."""


@dataclass(frozen=True)
class WindowKeys(Section):
    """A window has exactly one of `all_time`, `rolling`, `calendar`, `seasons`, `decay` and `velocity`."""

    all_time: Annotated[Boolean, _TRUE] | None = None
    """The window holds every event."""
    rolling: TimeLength | None = None
    """The window holds this much time, and moves by `step`."""
    calendar: Annotated[windows.CalendarUnit, Keyword("period")] | None = None
    """The window holds the current day, week, month, quarter or year."""
    starts: Annotated[windows.Weekday, Keyword("day")] = "monday"
    """A calendar week starts on this day."""
    seasons: Annotated[Keyed[Text, _SeasonStart], _OWN_STARTS] | None = None
    """The window holds the current season. List each as `name: start`."""
    decay: TimeLength | None = None
    """An event's value is halved each time that this much time passes."""
    velocity: VelocityKeys | None = None
    """The window ranks the items that are doing better than usual."""
    step: TimeLength | None = None
    """A rolling window moves this often. The step must divide its length."""
    every: Annotated[TimeLength, _WHOLE_DAYS] | None = None
    """After the last season listed, a new one starts at this interval."""
    min_score: Quantity | None = None
    """An item needs this score to be listed. The default is 0.1 for decay, and 1 for velocity."""
    min_events: Quantity = 2.0
    """An item needs this many recent events to be listed in a velocity window."""
    top: BoardLength | None = None
    """The window's boards have this many entries at most."""
    lock_after: TimeLength | None = None
    """Once a period or a season has been over for this long, its final boards no longer change."""

    def settle(self, written: YamlMapping, earlier: ReadSoFar) -> windows.Window:
        kind = one_of(written, _KEYS_BY_KIND)
        for key, value in written.items():
            if key not in (kind, "top", *_KEYS_BY_KIND[kind]):
                value.refuse(f"'{key}' does not apply to a window of the kind '{kind}'")
        return windows.Window("", self._kind(written, earlier), self.top, self.lock_after)

    def _kind(self, written: YamlMapping, earlier: ReadSoFar) -> windows.Span | windows.Fading:
        timezone = earlier["timezone"]
        if self.rolling:
            if not self.step:
                written.refuse("'step' is missing: say how often the window moves, such as `step: 15m`")
            if self.rolling % self.step:
                length = as_text(written["rolling"])
                written["step"].refuse(f"the step must divide the window's length, {length}")
            return windows.Rolling(self.rolling, self.step)
        if self.calendar:
            if "starts" in written and self.calendar != "week":
                written["starts"].refuse("only a week has a choice of its first day")
            return windows.Calendar(self.calendar, timezone, self.starts, earlier["timezones"])
        if self.seasons:
            starts, names = zip(*sorted((start, name) for name, start in self.seasons.items()), strict=True)
            if self.every:
                return windows.RecurringSeasons(starts, names, days=self.every // DAY, timezone=timezone)
            return windows.Seasons(starts, names)
        if self.decay:
            return windows.Decay(self.decay, 0.1 if self.min_score is None else self.min_score)
        if self.velocity:
            if self.velocity.fast >= self.velocity.slow:
                written["velocity"]["fast"].refuse("the fast half-life must be shorter than the slow one")
            min_score = 1.0 if self.min_score is None else self.min_score
            return windows.Velocity(**vars(self.velocity), min_score=min_score, min_events=self.min_events)
        return windows.AllTime()
