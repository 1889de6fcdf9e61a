"""Reads one entry of `windows`."""

from typing import Literal
from zoneinfo import ZoneInfo

from hitparade.config.node import Node, Section
from hitparade.config.windows import (
    AllTime,
    Calendar,
    Decay,
    Fading,
    RecurringSeasons,
    Rolling,
    Seasons,
    Span,
    Velocity,
    Window,
)
from hitparade.core.clock import DAY

LONGEST_BOARD = 100_000

_KEYS_BY_KIND = {
    "all_time": (),
    "rolling": ("step",),
    "calendar": (),
    "seasons": ("every",),
    "decay": ("min_score",),
    "velocity": ("min_score", "min_events"),
}
_CALENDAR_UNITS: tuple[Literal["day", "week", "month"], ...] = ("day", "week", "month")


def read_window(name: str, node: Node, timezone: str) -> Window:
    section = node.section([*_KEYS_BY_KIND, "step", "every", "min_score", "min_events", "top"])
    kind = section.one_of(_KEYS_BY_KIND)
    for key in section.values.keys() - {kind, "top", *_KEYS_BY_KIND[kind]}:
        section[key].refuse(f"'{key}' does not apply to a window of the kind '{kind}'")
    top = section["top"].count(LONGEST_BOARD) if "top" in section else None
    return Window(name, _read_kind(kind, section, timezone), top)


def _read_kind(kind: str, section: Section, timezone: str) -> Span | Fading:
    node = section[kind]
    match kind:
        case "all_time":
            if not node.boolean():
                node.refuse("must be true; for a bounded window use rolling, calendar or seasons")
            return AllTime()
        case "rolling":
            return _read_rolling(section)
        case "calendar":
            return Calendar(node.choice("period", _CALENDAR_UNITS), timezone)
        case "seasons":
            return _read_seasons(section, timezone)
        case "decay":
            return Decay(node.duration(), section.get("min_score", "0.1").number())
        case _:
            return _read_velocity(section)


def _read_rolling(section: Section) -> Rolling:
    if "step" not in section:
        section.node.refuse("'step' is missing: say how often the window moves, such as `step: 15m`")
    rolling = Rolling(section["rolling"].duration(), section["step"].duration())
    if rolling.length % rolling.step:
        section["step"].refuse(f"the step must divide the window's length, {section['rolling'].text()}")
    return rolling


def _read_seasons(section: Section, timezone: str) -> Seasons:
    listed = section["seasons"].pairs()
    named = {start.instant(ZoneInfo(timezone)): name.text() for name, start in listed}
    if not named or len(named) < len(listed):
        section["seasons"].refuse("list one season or more as `name: start`, each with a start of its own")
    starts, names = zip(*sorted(named.items()), strict=True)
    if "every" not in section:
        return Seasons(starts, names)
    days, rest = divmod(section["every"].duration(), DAY)
    if rest:
        section["every"].refuse("expected whole days or weeks, such as 4w")
    return RecurringSeasons(starts, names, days=days, timezone=timezone)


def _read_velocity(section: Section) -> Velocity:
    terms = section["velocity"].section(("fast", "slow", "floor", "market"), required=("fast", "slow"))
    velocity = Velocity(
        fast=terms["fast"].duration(),
        slow=terms["slow"].duration(),
        floor=terms.get("floor", "10").number(),
        market=terms.get("market", "true").boolean(),
        min_score=section.get("min_score", "1").number(),
        min_events=section.get("min_events", "2").number(),
    )
    if velocity.fast >= velocity.slow:
        terms["fast"].refuse("the fast half-life must be shorter than the slow one")
    if velocity.floor == 0:
        terms["floor"].refuse("the floor must be above zero")
    return velocity
