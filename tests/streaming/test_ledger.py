"""A ledger's contenders give the boards that all of its items would."""

import json
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest

from hitparade.charts.listing import list_sums
from hitparade.charts.market import market_terms
from hitparade.charts.places import Placed
from hitparade.charts.terms import terms_of
from hitparade.charts.totals import Totals, add_up
from hitparade.clock import MINUTE
from hitparade.config.model import Place
from hitparade.streaming.ledger import Ledger, Step

DEPLOYMENT = """
windows:
  all: {all_time: true}
  day: {calendar: day}
  warm: {decay: 10m, min_score: 2}
  up: {velocity: {fast: 10m, slow: 2h}, min_events: 3}
charts:
  hits: {sum: 1, top: 5}
"""


def listed(totals, markets, deployment):
    placed = Placed([Place("hits", ())], np.zeros(len(totals), np.int32))
    batches = list_sums(totals, placed, {name: np.array([m]) for name, m in markets.items()}, deployment)
    return {
        row["window"]: [
            (item, pytest.approx(float(score), abs=2e-6)) for _, item, score in json.loads(row["_top"])
        ]
        for batch in batches
        for row in batch.to_pylist()
    }


@pytest.mark.parametrize(("seed", "hashes"), [(1, 10**6), (2, 10**6), (3, 40), (4, 1)])
def test_through_refunds_clearings_retries_and_shared_hashes(offline, tmp_path, seed, hashes):
    offline.define(DEPLOYMENT)
    deployment, random, folder = offline.deployment, np.random.default_rng(seed), tmp_path / "ledger"
    windows = deployment.windows
    (_, total, _), (_, day, _), (warm,), (_, slow, ones, slow_ones) = map(terms_of, windows.values())
    every = {term: np.zeros(300, float) for term in (warm, slow, ones, slow_ones)}
    every |= {term: np.zeros(300, np.int64) for term in (total, day)}
    labels, cleared, kept = pa.table({"item_id": [f"i{n}" for n in range(300)]}), {}, []

    for number in range(1, 41):
        if number == 25:
            cleared, every[day] = dict.fromkeys(terms_of(windows["day"]), 24 * MINUTE), every[day] * 0
        items = random.zipf(1.2, random.choice([0, 5, 200])) % 300
        values = random.integers(1, 9, len(items))
        if number % 13 == 0:  # takes back all that the leaders have
            items = np.argsort(every[total])[-8:]
            values = -every[total][items]
        gains = {
            total: values,
            day: values,
            warm: values * 1.0,
            slow: values * 1.0,
            ones: np.ones(len(items)),
            slow_ones: np.ones(len(items)),
        }
        for term, gain in gains.items():
            every[term] = every[term] * (1 if term in (total, day) else term.fade(0, MINUTE))
            np.add.at(every[term], items, gain)
        rows = Totals(items % hashes, labels.take(items), {term.column: gain for term, gain in gains.items()})
        ledger = Ledger(folder, deployment.charts["hits"], Step(number, number * MINUTE, cleared))
        for _ in range(1 + (number % 3 == 0)):
            contenders, markets = ledger.advance(add_up([rows]), is_new=number == 1)

        whole = Totals(np.arange(300), labels, {term.column: values for term, values in every.items()})
        market = {name: whole.term(name).sum() for name in market_terms(windows["up"])}
        assert listed(contenders, markets, deployment) == listed(whole, market, deployment)
        kept.append(len(contenders))

    assert hashes < 300 or max(kept[-10:]) < np.count_nonzero(every[total]) / 2
    files = Counter(file.suffix for file in folder.iterdir())
    assert (files[".index"], files[".contenders"]) == (2, 2)
    assert files[".page"] <= 10


def test_when_the_busiest_item_loses_its_events_the_next_is_looked_up(offline, tmp_path):
    offline.define(DEPLOYMENT.replace("top: 5", "windows: [up]"))
    names = market_terms(offline.deployment.windows["up"])
    found = []
    for number, counts in enumerate([{1: 9, 2: 8, 3: 7, 4: 6}, {4: -1}, {1: -9}], start=1):
        labels = pa.table({"item_id": list(map(str, counts))})
        changes = Totals(
            np.array([*counts]), labels, dict.fromkeys(names, np.array([*counts.values()], float))
        )
        ledger = Ledger(tmp_path / "ledger", offline.deployment.charts["hits"], Step(number, 0, {}))
        contenders, markets = ledger.advance(changes, is_new=number == 1)
        found.append((contenders.hashes.tolist(), *markets.values()))
    assert found == [([1, 2], 30, 30), ([1, 2], 29, 29), ([2, 3], 20, 20)]
