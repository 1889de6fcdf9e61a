"""Seeded app store traffic, in the shape of the `appstore` preset.

Apps and countries are Zipf-distributed, and the rate follows the day. Launches add a burst of
installs. Some purchases are refunds, some events are sent twice, and some arrive late.
"""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hitparade.clock import DAY, HOUR, SECOND, Duration, Instant

Integers = NDArray[np.int64]

COUNTRIES = ("us", "jp", "gb", "de", "br", "in", "fr", "kr")
CATEGORIES = ("games", "social", "music", "photo", "tools", "health")

_PRICES = ("0.99", "2.99", "4.99", "9.99", "19.99")
_APP_SKEW, _COUNTRY_SKEW = 1.0, 1.3
_PEAK_HOUR = 19
_PAID_EVERY = 7  # shares no factor with the number of categories, so each has paid apps
_PURCHASES, _REFUNDS, _DUPLICATES, _LATE = 0.15, 0.03, 0.01, 0.02  # refunds are a share of the purchases
_MEAN_DELAY = HOUR // 2


@dataclass(frozen=True)
class Launch:
    """A new free app whose installs rise until `peak_after`, then fade."""

    app_id: str
    category: str
    start: Instant
    installs: int
    peak_after: Duration

    def installs_by(self, time: Instant) -> int:
        age = max(time - self.start, 0) / self.peak_after
        return round(self.installs * (1 - (1 + age) * math.exp(-age)))


@dataclass(frozen=True)
class Traffic:
    seed: int
    apps: int
    per_second: float
    launches: Sequence[Launch] = ()
    countries: Sequence[str] = COUNTRIES
    categories: Sequence[str] = CATEGORIES
    daily_swing: float = 0.5
    """How far the rate rises above its mean in the evening, and falls below it in the morning."""
    viral_share: float = 0
    """Of the events, on top of its usual share, that go to the largest app."""

    def between(self, start: Instant, end: Instant) -> pa.Table:
        """The events that arrive in that time. The same arguments always give the same events."""
        random = np.random.default_rng([self.seed, start, end])
        parts = [self._background(random, start, end)]
        for launch in self.launches:
            if count := launch.installs_by(end) - launch.installs_by(start):
                parts.append(self._launched(random, launch, count, start, end))
        events = pa.concat_tables(parts)
        numbers = pa.array(np.arange(len(events))).cast(pa.string())
        events = events.add_column(0, "event_id", pc.binary_join_element_wise(f"{start:x}", numbers, "-"))
        resent = events.filter(random.random(len(events)) < _DUPLICATES)
        return pa.concat_tables([events, resent]).take(random.permutation(len(events) + len(resent)))

    def _background(self, random: np.random.Generator, start: Instant, end: Instant) -> pa.Table:
        # Drawn at the peak rate, then thinned to the rate at each event's time of day.
        most = random.poisson(self.per_second * (1 + self.daily_swing) * (end - start) / SECOND)
        times = random.integers(start, end, most)
        rate = 1 + self.daily_swing * np.cos(2 * np.pi * ((times - _PEAK_HOUR * HOUR) % DAY) / DAY)
        times = times[random.random(most) * (1 + self.daily_swing) < rate]
        count = len(times)
        times -= (random.exponential(_MEAN_DELAY, count) * (random.random(count) < _LATE)).astype(np.int64)
        apps = _draw(random, _zipf(self.apps, _APP_SKEW), count) * (random.random(count) >= self.viral_share)
        is_purchase = random.random(count) < _PURCHASES
        amounts = pa.array([*_PRICES, *(f"-{price}" for price in _PRICES)])
        amount = random.integers(0, len(_PRICES), count) + len(_PRICES) * (random.random(count) < _REFUNDS)
        return pa.table(
            {
                "app_id": pc.binary_join_element_wise("app", pa.array(apps + 1).cast(pa.string()), "_"),
                "type": pc.if_else(is_purchase, "purchase", "install"),
                "tier": pc.if_else(apps % _PAID_EVERY == _PAID_EVERY - 1, "paid", "free"),
                "category": pa.array(self.categories).take(apps % len(self.categories)),
                "country": self._draw_countries(random, count),
                "revenue": pc.if_else(is_purchase, amounts.take(amount), None),
                "ts": times // 1000,
            }
        )

    def _draw_countries(self, random: np.random.Generator, count: int) -> pa.Array:
        return pa.array(self.countries).take(_draw(random, _zipf(len(self.countries), _COUNTRY_SKEW), count))

    def _launched(
        self, random: np.random.Generator, launch: Launch, count: int, start: Instant, end: Instant
    ) -> pa.Table:
        ages = random.gamma(2, launch.peak_after, count).astype(np.int64)
        # Over a long stretch the ages give the burst its shape; over a short one, the counts do.
        inside = (start <= launch.start + ages) & (launch.start + ages < end)
        times = np.where(inside, launch.start + ages, random.integers(max(start, launch.start), end, count))
        constants = {"app_id": launch.app_id, "type": "install", "tier": "free", "category": launch.category}
        return pa.table(
            {
                **{name: pa.repeat(value, count) for name, value in constants.items()},
                "country": self._draw_countries(random, count),
                "revenue": pa.nulls(count, pa.string()),
                "ts": times // 1000,
            }
        )


def as_messages(events: pa.Table) -> Iterator[tuple[str, bytes]]:
    for event in events.to_pylist():
        yield event["app_id"], json.dumps({k: v for k, v in event.items() if v is not None}).encode()


@cache
def _zipf(size: int, skew: float) -> NDArray[np.float64]:
    """The cumulative shares of the ranks 1 to `size`."""
    weights = np.cumsum(np.arange(1, size + 1, dtype=np.float64) ** -skew)
    return np.asarray(weights / weights[-1])


def _draw(random: np.random.Generator, shares: NDArray[np.float64], count: int) -> Integers:
    return np.searchsorted(shares, random.random(count)).astype(np.int64)
