import numpy as np
import pyarrow as pa
import pytest

from hitparade.charts.places import PLACE
from hitparade.charts.terms import terms_of
from hitparade.charts.totals import Totals, add_up
from hitparade.clock import HOUR
from hitparade.config.windows import AllTime, Decay, Window
from hitparade.streaming.summary import Summary

ITEMS, CAPACITY = 2000, 50


@pytest.mark.parametrize(
    ("window", "fade"), [(Window("w", AllTime()), 1), (Window("w", Decay(HOUR, 0)), 0.9)]
)
@pytest.mark.parametrize("refunds", [0, 0.3])
def test_every_item_is_within_the_floor_and_the_floor_within_the_stated_error(window, fade, refunds):
    random, summary, column = np.random.default_rng(1), Summary(window), terms_of(window)[fade == 1].column
    labels = pa.table({PLACE: [b"odd", b"even"] * (ITEMS // 2), "item_id": list(map(str, range(ITEMS)))})
    exact, weight = np.zeros(ITEMS), np.zeros(2)
    for _ in range(30):
        items = random.zipf(1.2, 400) % ITEMS
        values = random.integers(1, 50, 400) * np.where(random.random(400) < refunds, -1, 1)
        exact, weight = (
            exact * fade + np.bincount(items, values, ITEMS),
            weight * fade + np.bincount(items % 2, abs(values)),
        )
        changes = add_up([Totals(items, labels.take(items), {column: values * fade**0})])
        summary = Summary.unpack(window, summary.faded(fade).add(changes, lambda _: CAPACITY).packed())

        seen = np.bincount(summary.held.hashes, summary.held.term(column), ITEMS)
        for parity, place in enumerate([b"odd", b"even"]):
            assert np.abs(seen - exact)[parity::2].max() <= summary.floors[place] + 1e-9
            assert summary.floors[place] <= weight[parity] / CAPACITY
        assert len(summary.held) == 2 * CAPACITY
