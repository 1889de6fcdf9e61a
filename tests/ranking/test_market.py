"""Holds the market of a velocity window, on each path, to the formula in plain Python."""

import math
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from hitparade.core.clock import HOUR as AN_HOUR
from hitparade.lake.seals import read_seal, record_seal
from hitparade.ranking.terms import FadedSum
from support import twin
from support.archive import answer
from support.site import NOON, sale
from support.ticks import ticking
from support.twin import HOUR

DEPLOYMENT = """
fields: {amount: decimal}
gates: off
windows:
  trend: {velocity: {fast: 30m, slow: 6h, floor: 2}, min_score: 0.3}
charts:
  sales: {sum: amount}
"""

# Three steady sellers, whose events are at the same times, and a launch.
STEADY = [sale(f"{item}{n}", item, 5, NOON - 1 - 600 * n) for item in "cab" for n in range(200)]
LAUNCH = [sale(f"new{n}", "new", 5, NOON - 60 * n) for n in range(1, 5)]
OUTLIERS = [
    sale("huge", "whale", 1_000_000, NOON - 300),
    sale("huge once", "shark", 1_000_000, NOON - 24 * HOUR),
    *(sale(f"refund{n}", "returned", -5, NOON - 100 * n) for n in range(1, 4)),
    *(sale(f"bot{n}", "botted", 1, NOON - 3 * HOUR - 60 * n) for n in range(400)),
]
EVENTS = [*STEADY, *LAUNCH, *OUTLIERS]


def expected(events, as_of=NOON, value=None):
    items = {}
    for event in events:
        items.setdefault(event["item_id"], []).append((value or event["amount"], event))
    scores = {item: twin.sum_score("trend", item, items, as_of) for item in items}
    return {item: pytest.approx(score, abs=2e-6) for item, score in scores.items() if score}


def floats(scores):
    return {item: float(score) for item, score in dict(scores).items()}


def test_no_amount_and_no_single_item_moves_the_market(spark, offline):
    offline.define(DEPLOYMENT)
    found = floats(offline.rank(EVENTS, NOON).get(("sales", "trend"), []))
    assert (list(found), found) == (["new"], expected(EVENTS))


@pytest.mark.slow
def test_hot_ticks_explain_and_a_seal_without_the_slow_count(site, spark):
    site.define(DEPLOYMENT + "  units: {sum: 1}\nstream: {max_keys: 1}\nretention: {events: 24h}\n")
    site.load(EVENTS)
    site.run("moderate", "hide", "b", "--why", "it still counts in the market")
    site.nightly(NOON - 30)
    sealed = site.lake.path("sealed")

    with ticking(site, spark) as (_, tick):
        site.scores("trend")  # a read makes the board hot
        tick(NOON - 1)
        tick(NOON)
        assert floats(site.scores("trend")) == expected(EVENTS)

    found = answer(site, "explain", "sales", "trend", "new")
    rest = [e["ts"] for e in EVENTS if e["item_id"] not in ("new", "a", "botted")]
    usual = sum(2 ** ((ts - NOON) / (6 * HOUR)) for ts in rest) * math.log(2) / 6
    assert {"new": float(found["score"])} == expected(EVENTS)
    assert float(found["terms"]["others_usual_rate"]) == pytest.approx(usual)

    rows = spark.read.format("delta").load(sealed).drop(FadedSum(6 * AN_HOUR, of_ones=True).column)
    rows.write.format("delta").mode("overwrite").option("overwriteSchema", True).save(sealed)
    record_seal(site.lake, replace(read_seal(site.lake), version=site.lake.open("sealed").version()))
    site.define(site.config.read_text().partition("\n")[2].replace("{sum: 1}", "{sum: 1, top: 9}"))
    site.hourly(NOON)
    assert floats(site.scores("trend", "units")) == expected(EVENTS, value=1)
    assert float(site.scores("trend")["new"]) == pytest.approx(float(found["score"]), rel=1e-2)


def test_of_counts_that_differ_only_by_rounding_the_lower_id_is_left_out(offline):
    from hitparade.ranking.market import market_sums, market_terms, rest_of_board
    from hitparade.ranking.totals import Totals

    offline.define(DEPLOYMENT)
    window = offline.deployment.windows["trend"]
    segments = np.array([0, 0, 0, 1])
    counts = [np.array([0.1 + 0.2, 0.3, 0.125, 7]), np.array([0.3, 0.1 + 0.2, 0.25, 7])]
    labels = pa.table({"item_id": ["b", "a", "c", "alone"]})
    totals = Totals(labels, dict(zip(market_terms(window), counts, strict=True)))
    rest = rest_of_board(totals, segments, market_sums(totals, segments, [window]), window)
    assert rest.fast == pytest.approx([0.125, 0.125, 0.3, 0])
    assert rest.slow == pytest.approx([0.25, 0.25, 0.3, 0])
