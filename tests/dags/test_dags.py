"""Each DAG, on real Spark, Delta, Kafka and Redis."""

import time

import pytest
from pyspark.sql import functions as F

from hitparade.batch import hourly
from hitparade.ranking.narrowing import EVER
from hitparade.ranking.terms import terms_of
from support.site import NOON, SHOP, sale

pytestmark = pytest.mark.release

HOUR = 3600


def test_the_hourly_dag_blocks_a_flood_until_it_is_forced(site, run_dag):
    site.load([sale(1, "a", 1)])
    site.hourly(NOON)
    served = site.top("sales", "all")
    site.load([sale(2, "b", 5), *(sale(f"bad{n}", "z", "lots") for n in range(1000))])

    run = run_dag(site, "hourly", NOON + HOUR)
    assert run[:3] == ("failed", {"exact_boards": ("failed", 1)}, set())
    assert "quarantined: 1,000 of 1,001 received" in run.log
    assert (site.top("sales", "all"), site.snapshot(NOON + HOUR, "item_id")) == (served, [])
    assert site.reconciled("outcome") == ("blocked",)
    assert len(list(site.lake.folder.glob("data_docs/*/index.html"))) == 1

    run = run_dag(site, "hourly", NOON + HOUR + 60, force=True)
    assert run[:3] == ("success", {"exact_boards": ("success", 1)}, {"snapshots", "reconciliations"})
    assert site.snapshot(NOON + HOUR, "item_id", "score", "previous_rank") == [("b", 5, None), ("a", 1, 1)]
    assert (site.scores(), site.reconciled("outcome", "counted")) == ({"b": 5, "a": 1}, ("forced", 1))


def test_the_nightly_dag_repairs_a_planted_drift_and_keeps_the_tables_small(site, run_dag, monkeypatch):
    site.define(SHOP + "retention: {events: 2d}")
    for number in range(4):
        site.load([sale(number, "a", 1), sale(f"old{number}", "b", 2, NOON - 100 * HOUR)])
    write = hourly.write_standings
    units = terms_of(EVER)[1].column
    monkeypatch.setattr(
        hourly, "write_standings", lambda rows, lake: write(rows.withColumn(units, F.col(units) + 10), lake)
    )
    site.hourly(NOON)
    assert site.scores() == {"b": 18, "a": 14}

    run = run_dag(site, "nightly", NOON + 24 * HOUR)
    tasks = {"audit": ("success", 1), "upkeep": ("success", 1)}
    assert run[:3] == ("success", tasks, {"totals", "snapshots", "reconciliations"})
    totals = {row["item_id"]: row["total"] for row in site.rows("totals")}
    assert site.scores() == totals == {"b": 8, "a": 4}
    assert site.reconciled("kind", "total_drift", "repaired_items") == ("nightly", 20, 2)
    assert [row["item_id"] for row in site.rows("events")] == ["a"] * 4


def test_the_watchdog_dag_fails_while_the_batch_is_behind(site, run_dag):
    site.define(SHOP + "airflow: {retry_delay: 1s}")
    site.load([sale(1, "a", 1)])
    site.hourly(NOON)
    run = run_dag(site, "watchdog", NOON)
    assert run[:2] == ("failed", {"check": ("failed", 2)})
    assert "the batch is behind: its last run is as of 2025-01-01T12:00:00Z" in run.log
    site.hourly(int(time.time()))
    assert run_dag(site, "watchdog", NOON + HOUR)[:2] == ("success", {"check": ("success", 1)})
