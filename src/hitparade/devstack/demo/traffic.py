"""Generates seeded traffic for the `appstore` preset.

Apps and countries are Zipf-distributed, and the rate follows the day. Launches add a burst of installs. Some
purchases are refunds, some events are sent twice, and some arrive late.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hitparade.core.clock import DAY, HOUR, SECOND, Duration, Instant
from hitparade.devstack.demo.chance import Integers, as_delivered, draw_zipf, numbered, some_late

COUNTRIES = ("us", "jp", "gb", "de", "br", "in", "fr", "kr")
CATEGORIES = ("games", "social", "music", "photo", "tools", "health")

_PRICES = ("0.99", "2.99", "4.99", "9.99", "19.99")
_APP_SKEW = 1.0
_COUNTRY_SKEW = 1.3
_PEAK_HOUR = 19
_PAID_EVERY = 7  # This shares no factor with the number of categories, so each has paid apps.
_PURCHASES, _REFUNDS = 0.15, 0.03  # Refunds are a share of the purchases.


@dataclass(frozen=True)
class AppLaunch:
    """Describes a new free app whose installs rise until `peak_after`, then fade."""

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
    launches: Sequence[AppLaunch] = ()
    countries: Sequence[str] = COUNTRIES
    categories: Sequence[str] = CATEGORIES
    daily_swing: float = 0.5
    """The rate rises this far above its mean in the evening, and falls as far below it in the morning."""
    viral_share: float = 0
    """This share of the events goes to the largest app, on top of its usual share."""

    def between(self, start: Instant, end: Instant) -> pa.Table:
        """Returns the events that arrive in that time. The same arguments always give the same events."""
        random = np.random.default_rng([self.seed, start, end])
        parts = [self._background(random, start, end)]
        for launch in self.launches:
            if count := launch.installs_by(end) - launch.installs_by(start):
                parts.append(self._launched(random, launch, count, start, end))
        return as_delivered(random, parts, start)

    def described(self, apps: Integers) -> dict[str, pa.Array]:
        """Returns the columns that follow from an app's number."""
        return {
            "app_id": numbered("app", apps),
            "tier": pc.if_else(apps % _PAID_EVERY == _PAID_EVERY - 1, "paid", "free"),
            "category": pa.array(self.categories).take(apps % len(self.categories)),
        }

    def _background(self, random: np.random.Generator, start: Instant, end: Instant) -> pa.Table:
        # Drawn at the peak rate, then thinned to the rate at each event's time of day.
        most = random.poisson(self.per_second * (1 + self.daily_swing) * (end - start) / SECOND)
        times = random.integers(start, end, most)
        rate = 1 + self.daily_swing * np.cos(2 * np.pi * ((times - _PEAK_HOUR * HOUR) % DAY) / DAY)
        times = times[random.random(most) * (1 + self.daily_swing) < rate]
        count = len(times)
        times = some_late(random, times)
        apps = draw_zipf(random, self.apps, count, _APP_SKEW) * (random.random(count) >= self.viral_share)
        is_purchase = random.random(count) < _PURCHASES
        amounts = pa.array([*_PRICES, *(f"-{price}" for price in _PRICES)])
        amount = random.integers(0, len(_PRICES), count) + len(_PRICES) * (random.random(count) < _REFUNDS)
        return pa.table(
            {
                **self.described(apps),
                "type": pc.if_else(is_purchase, "purchase", "install"),
                "country": self._draw_countries(random, count),
                "revenue": pc.if_else(is_purchase, amounts.take(amount), None),
                "ts": times // 1000,
            }
        )

    def _draw_countries(self, random: np.random.Generator, count: int) -> pa.Array:
        return pa.array(self.countries).take(draw_zipf(random, len(self.countries), count, _COUNTRY_SKEW))

    def _launched(
        self, random: np.random.Generator, launch: AppLaunch, count: int, start: Instant, end: Instant
    ) -> pa.Table:
        ages = random.gamma(2, launch.peak_after, count).astype(np.int64)
        # Over a long stretch the ages give the burst its shape; over a short one, the counts do.
        inside = (start <= launch.start + ages) & (launch.start + ages < end)
        times = np.where(inside, launch.start + ages, random.integers(max(start, launch.start), end, count))
        constants = {"app_id": launch.app_id, "tier": "free", "category": launch.category, "type": "install"}
        return pa.table(
            {
                **{name: pa.repeat(value, count) for name, value in constants.items()},
                "country": self._draw_countries(random, count),
                "revenue": pa.nulls(count, pa.string()),
                "ts": times // 1000,
            }
        )
