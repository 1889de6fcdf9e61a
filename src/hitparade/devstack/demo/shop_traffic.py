"""Generates seeded traffic for the `bestsellers` preset, with an install farm."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hitparade.core.clock import Instant
from hitparade.devstack.demo.chance import Integers, as_delivered, draw_times, draw_zipf, numbered, some_late

FARMED = "torch_pro"
FARM_PER_SECOND = 5

_CATEGORIES = pa.array(["books", "games", "music", "tools"])
_GEOGRAPHIES = pa.array(["us", "de", "jp", "br", "in"])
_PRICES = np.array([4.5, 9.0, 12.5, 24.0, 40.0])
_PURCHASES = 0.3
_REFUNDS = 0.03
_UNVERIFIED = 0.05
_CUSTOMERS_PER_ADDRESS = 3
_FARM_DEVICES = 400
_FARM_ACCOUNTS = 2
_FARM_ADDRESSES = 2


@dataclass(frozen=True)
class ShopTraffic:
    seed: int
    items: int
    customers: int
    per_second: float
    farm_start: Instant
    farm_per_second: float = FARM_PER_SECOND

    def between(self, start: Instant, end: Instant) -> pa.Table:
        random = np.random.default_rng([self.seed, start, end])
        return as_delivered(random, [self._honest(random, start, end), self._farm(random, start, end)], start)

    def _honest(self, random: np.random.Generator, start: Instant, end: Instant) -> pa.Table:
        count = len(times := some_late(random, draw_times(random, self.per_second, start, end)))
        items = draw_zipf(random, self.items, count)
        customers = random.integers(0, self.customers, count)
        units = random.integers(1, 3, count) * (random.random(count) < _PURCHASES)
        values = _PRICES.take(items % len(_PRICES)) * units * np.where(random.random(count) < _REFUNDS, -1, 1)
        who = {
            "geography": _GEOGRAPHIES.take(customers % len(_GEOGRAPHIES)),
            "quantity": pa.array(units, mask=units == 0),
            "verified": pa.array(random.random(count) >= _UNVERIFIED),
            **_identities("customer", customers, customers, customers // _CUSTOMERS_PER_ADDRESS),
        }
        return _events(numbered("item", items), items, pa.array(values, mask=units == 0), times, who)

    def _farm(self, random: np.random.Generator, start: Instant, end: Instant) -> pa.Table:
        """Its many devices get past the limit on each, but share a few accounts and addresses."""
        count = len(times := draw_times(random, self.farm_per_second, max(start, self.farm_start), end))
        devices = random.integers(0, _FARM_DEVICES, count)
        who = {
            "geography": pa.repeat("us", count),
            "quantity": pa.nulls(count, pa.int64()),
            "verified": pa.repeat(True, count),
            **_identities("farm", devices % _FARM_ACCOUNTS, devices, devices % _FARM_ADDRESSES),
        }
        return _events(pa.repeat(FARMED, count), devices * 0 + 3, pa.nulls(count, pa.float64()), times, who)


def _identities(kind: str, accounts: Integers, devices: Integers, addresses: Integers) -> dict[str, pa.Array]:
    return {
        "user_id": numbered(kind, accounts),
        "device_id": numbered(f"{kind}_device", devices),
        "ip": numbered(f"{kind}_address", addresses),
    }


def _events(
    ids: pa.Array, stored_periods: Integers, values: pa.Array, times: Integers, who: dict[str, pa.Array]
) -> pa.Table:
    return pa.table(
        {
            "event_type": pc.if_else(values.is_valid(), "purchase", "download"),
            "item_id": ids,
            "category": _CATEGORIES.take(stored_periods % len(_CATEGORIES)),
            "value": values,
            "timestamp": times // 1000,
            "metadata": pa.StructArray.from_arrays(list(who.values()), list(who)),
        }
    )
