"""Says what the demo plays for each preset: its traffic, the boards that it shows, and the item to watch."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa

from hitparade.core.clock import DAY, HOUR, MINUTE, SECOND, Instant
from hitparade.devstack.demo import story
from hitparade.devstack.demo.feed_traffic import PUSHED, PUSHES_PER_SECOND, FeedTraffic
from hitparade.devstack.demo.game_traffic import NEWCOMER, VIRAL, CounterTraffic, GameTraffic
from hitparade.devstack.demo.music_traffic import SINGLE, MusicTraffic
from hitparade.devstack.demo.shop_traffic import FARM_PER_SECOND, FARMED, ShopTraffic

_HEAD_START = 20 * MINUTE


class Panel(NamedTuple):
    heading: str
    chart: str
    window: str
    decimals: int


@dataclass(frozen=True)
class Plot:
    title: str
    segment: Mapping[str, str]
    panels: tuple[Panel, ...]
    history: Callable[[int, Instant], pa.Table]
    """This makes the history from the seed and the history's end."""
    live: Callable[[int, Instant, Instant, Instant], pa.Table]
    """This makes live events from the seed, the history's end, and the times between which they arrive."""
    watched: Callable[[Instant, Instant], tuple[str, str]]
    """This gives an item and what it is up to, from the history's end and the time now."""
    command: str
    catalog: Callable[[int, Instant], pa.Table] | None = None
    """This makes the catalog from the seed and the history's end."""


def _shop(seed: int, start: Instant) -> ShopTraffic:
    return ShopTraffic(seed, 1000, 200_000, 10, start - _HEAD_START)


def _feed(seed: int, start: Instant) -> FeedTraffic:
    return FeedTraffic(seed, 600, 6, 20_000, 1, start - _HEAD_START)


def _game(seed: int, start: Instant) -> GameTraffic:
    return GameTraffic(seed, 20_000, 10, start)


def _counters(seed: int, start: Instant) -> CounterTraffic:
    return CounterTraffic(seed, 5000, 20, start)


def _music(seed: int, start: Instant) -> MusicTraffic:
    return MusicTraffic(seed, 2000, 50_000, 0.3, start, single_per_second=60)


def _sent(per_second: float, start: Instant, time: Instant) -> str:
    return f"about {round(per_second * (time - start + _HEAD_START) / SECOND, -1):,.0f}"


PLOTS = {
    "appstore": Plot(
        "Top free apps, worldwide",
        {},
        (Panel("Trending", "free", "trending", 1), Panel("Daily installs", "free", "daily", 0)),
        lambda seed, end: story.history(seed, end).between(end - 7 * DAY, end),
        lambda seed, start, since, time: story.live(seed, start, time).between(since, time),
        lambda start, time: (story.featured(start, time).app_id, "It has just launched."),
        "top free daily country=jp",
    ),
    "bestsellers": Plot(
        "Bestsellers, worldwide",
        {},
        (
            Panel("Downloads in the last hour", "downloads", "hour", 0),
            Panel("Units this week", "units", "week", 0),
        ),
        lambda seed, end: _shop(seed, end).between(end - 3 * HOUR, end),
        lambda seed, start, since, time: _shop(seed, start).between(since, time),
        lambda start, time: (
            FARMED,
            f"An install farm has sent it {_sent(FARM_PER_SECOND, start, time)} downloads.",
        ),
        f"explain downloads hour {FARMED} -c bestsellers",
    ),
    "feed": Plot(
        "The feed of team_1",
        {"scope": "team_1"},
        (Panel("Popular", "posts", "popular", 1), Panel("Top this week", "posts", "week", 0)),
        lambda seed, end: _feed(seed, end).between(end - DAY, end),
        lambda seed, start, since, time: _feed(seed, start).between(since, time),
        lambda start, time: (
            PUSHED,
            f"Bots, its author and one fan have acted on it {_sent(PUSHES_PER_SECOND, start, time)} times.",
        ),
        "top posts popular scope=team_2 -c feed",
    ),
    "arcade": Plot(
        "The arcade, in all regions",
        {},
        (Panel("Best this season", "best", "season", 0), Panel("Latest", "latest", "season", 0)),
        lambda seed, end: _game(seed, end).between(end - HOUR, end),
        lambda seed, start, since, time: _game(seed, start).between(since, time),
        lambda start, time: (NEWCOMER, "Each of their matches is better than the last."),
        f"leaderboard best season --player {NEWCOMER} --around 3 -c arcade",
    ),
    "music": Plot(
        "The charts of Japan",
        {"country": "jp"},
        (Panel("Today, since midnight in Tokyo", "tracks", "day", 0), Panel("Viral", "viral", "rising", 1)),
        lambda seed, end: _music(seed, end).between(end - 3 * DAY, end),
        lambda seed, start, since, time: _music(seed, start).between(since, time),
        lambda start, time: (SINGLE, "It has just come out."),
        "top artists week country=jp -c music",
        lambda seed, end: _music(seed, end).catalog(),
    ),
    "counters": Plot(
        "Likes",
        {},
        (Panel("The largest counters", "counters", "all", 0),),
        lambda seed, end: _counters(seed, end).between(end - HOUR, end),
        lambda seed, start, since, time: _counters(seed, start).between(since, time),
        lambda start, time: (VIRAL, "It gets half of all new likes."),
        f"counter {VIRAL} video_4000 -c counters",
    ),
}
