import pytest
from pyspark.sql import functions as F

from hitparade.batch import audit, hourly
from hitparade.ranking.terms import count_term, terms_of
from support.site import NOON, SHOP, sale

MEASURES = """
fields: {amount: decimal, shop: label}
windows:
  hour: {rolling: 1h, step: 5m}
  fading: {decay: 1h}
  day: {calendar: day}
  all: {all_time: true}
charts:
  sales: {sum: amount, by: [shop]}
  first: {sum: amount, ties: earliest, windows: [hour, all]}
  usual: {mean: amount, windows: [all]}
  buyers: {distinct: user_id, windows: [day]}
  best: {max: amount, windows: [hour, all]}
  spread: {terms: {high: {max: amount}, low: {min: amount}}, score: high - low, windows: [all]}
"""


def run_with_errors(site, monkeypatch, errors):
    """`errors` gives an item's chart, the column to spoil, and what turns its value into a wrong one."""
    write = hourly.write_standings

    def write_wrongly(rows, lake):
        for item, (chart, column, spoil) in errors.items():
            is_hit = (F.col("item_id") == item) & (F.col("chart") == chart)
            value = F.when(is_hit, spoil(F.col(column))).otherwise(F.col(column))
            rows = rows.withColumn(column, value.cast(rows.schema[column].dataType))
        return write(rows, lake)

    with monkeypatch.context() as patch:
        patch.setattr(hourly, "write_standings", write_wrongly)
        site.hourly(NOON)


def units(site, window):
    return terms_of(site.deployment.windows[window])[1].column


@pytest.mark.slow
def test_an_error_in_any_window_or_measure_is_repaired_and_sound_items_are_left(site, monkeypatch):
    site.define(MEASURES)
    windows = site.deployment.windows
    errors = {
        "rolling": ("sales", units(site, "hour"), lambda total: total + 1),
        "decayed": ("sales", terms_of(windows["fading"])[0].column, lambda total: total * 1.0001),
        "calendar": ("sales", units(site, "day"), lambda total: total * 0),
        "time": ("first", "ts", lambda ts: ts - F.expr("INTERVAL 1 SECOND")),
        "mean": ("usual", count_term(windows["all"]).column, lambda count: count + 1),
        "distinct": ("buyers", units(site, "day"), lambda count: count * 0),
        "maximum": ("best", "_value", lambda best: best + 1),
        "formula": ("spread", "_term_values", F.reverse),
    }
    amounts = {9 * 86400: 7, 5400: "0.25", 1800: 3}
    site.load(
        [
            sale(f"{item}{ago}", item, amount, NOON - ago, user_id=str(ago))
            for item in (*errors, "sound")
            for ago, amount in amounts.items()
        ]
        + [sale("large", "refunded", 10**14, NOON - 7000), sale("back", "refunded", -(10**14), NOON - 7000)]
    )
    site.hourly(NOON - 3000)
    run_with_errors(site, monkeypatch, errors)
    assert (site.scores("hour")["rolling"], site.scores("all", "best")["maximum"]) == (4, 8)

    site.run("batch", "nightly", "--at-last-run", "--only", "audit")
    assert site.reconciled("repaired_items", "drift_cause") == (len(errors), "unexplained")
    for chart in site.deployment.charts.values():
        for window in chart.windows:
            scores = site.scores(window.name, chart.name)
            assert {scores[item] for item in errors} == {scores["sound"]}, (chart.name, window.name)


@pytest.mark.release
def test_a_large_log_has_each_item_checked_once_in_a_round_of_nights(site, monkeypatch):
    monkeypatch.setattr(audit, "SMALL_LOG_BYTES", 0)
    monkeypatch.setattr(audit, "_NIGHTS_PER_ROUND", 2)
    site.define(SHOP.replace("top: 3", "top: 20"))
    items = "abcdefghij"
    site.load([sale(item, item, 1) for item in items])
    run_with_errors(site, monkeypatch, dict.fromkeys(items, ("sales", units(site, "hour"), lambda n: n + 1)))
    repaired = []
    for _ in range(2):
        site.run("batch", "nightly", "--at-last-run", "--only", "audit")
        repaired += site.reconciled("repaired_items")
    assert (min(repaired) > 0, sum(repaired), site.scores("hour")) == (True, 10, dict.fromkeys(items, 1))
