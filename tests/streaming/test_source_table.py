"""A Delta table in Kafka's place. Each of its rows counts once."""

import json
import shutil
from contextlib import closing
from datetime import UTC, datetime

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from hitparade.health.lag import Lag
from hitparade.health.source_lag import source_lag
from hitparade.runtime.spark.session import use_deployment
from hitparade.streaming.loop import run_ticks, take_new_rows
from support.service import serving
from support.site import NOON, SHOP, iso, wait_for

FEED = {"delta.enableChangeDataFeed": "true"}
SOON = datetime.fromtimestamp(NOON - 60, UTC)


@pytest.fixture
def orders(site, spark):
    site.define(SHOP + "source: {table: orders}\n")
    use_deployment(spark, site.deployment)
    return site.folder / "orders"


def add(table, *rows, mode="append", **options):
    """A row is an item and an amount, and then any id."""
    names = ("item_id", "amount", "event_id")
    data = pa.Table.from_pylist([dict(zip(names, row, strict=False)) | {"ts": SOON} for row in rows])
    write_deltalake(table, data, mode=mode, **options)


def take(site, spark):
    return sum(append.events for append in take_new_rows(spark, site.lake, site.home))


def test_hourly_runs_take_each_row_once_with_no_kafka(site, orders, spark, monkeypatch):
    monkeypatch.setenv("HITPARADE_KAFKA", "not an address")
    add(orders, ("a", 1.5), ("a", 1.5), ("b", float("nan")), (None, 2.0))
    assert "Took 3 new events" in site.hourly(NOON).err
    assert (site.scores(), site.reconciled("counted", "quarantined")) == ({"a": 3}, (3, 1))
    assert take(site, spark) == 0
    add(orders, ("a", 1.5))
    add(orders, ("b", 7.0))
    DeltaTable(orders).optimize.compact()
    site.hourly(NOON + 1)
    assert source_lag(site.lake).messages == 0
    assert (site.scores(), len(site.rows("events"))) == ({"b": 7, "a": 4.5}, 5)
    status = json.loads(site.run("status", "--format", "json").out)
    assert (status["source"], [each for each in status["problems"] if "Kafka" in each]) == (str(orders), [])


@pytest.mark.slow
def test_the_stream_follows_commits_and_a_new_column_and_the_hourly_run_leaves_it_the_table(
    site, orders, spark
):
    def await_scores(scores):
        wait_for(lambda: next(ticks) and site.scores() == scores, "the ticks", 120)

    add(orders, ("a", 1))
    with closing(run_ticks(spark, site.lake, site.home)) as ticks:
        await_scores({"a": 1})
        add(orders, ("a", 1), ("b", 5))
        await_scores({"b": 5, "a": 2})
        rows = pa.Table.from_pylist([{"item_id": "c", "amount": 9, "ts": SOON, "shop": "de"}])
        write_deltalake(orders, rows, mode="append", schema_mode="merge")
        await_scores({"c": 9, "b": 5, "a": 2})
        assert take(site, spark) == 0
    assert site.top("sales", "all", "shop=de")["top"][0]["item_id"] == "c"
    assert (take(site, spark), len(site.rows("events"))) == (0, 4)


@pytest.mark.slow
@pytest.mark.parametrize("properties", [None, FEED], ids=["no feed", "no ids"])
def test_a_rewrite_or_a_new_table_is_refused_until_the_gap_is_accepted(site, orders, spark, properties):
    add(orders, ("a", 1), configuration=properties)
    assert take(site, spark) == 1
    add(orders, ("a", 1), ("x", 1), mode="overwrite")
    add(orders, ("b", 5))
    status, _, said = site.attempt("batch", "hourly")
    assert (status, "has rewritten rows" in said, len(site.rows("events"))) == (2, True, 1), said
    site.run("stream", "--once", "--accept-gap")
    assert (site.scores(), take(site, spark)) == ({"b": 5, "a": 1}, 0)

    shutil.rmtree(orders)
    add(orders, ("c", 9))
    assert "was made again" in site.attempt("batch", "hourly").err
    site.run("stream", "--once", "--accept-gap")
    assert (site.scores(), take(site, spark)) == ({"c": 9, "b": 5, "a": 1}, 0)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rule", "scores"),
    [("earliest", {"d": 8, "c": 4, "b": 2, "a": 1}), ("latest", {"a": 30, "d": 8, "c": 4})],
)
def test_with_ids_the_change_feed_follows_a_table_that_is_updated(site, orders, spark, rule, scores):
    site.define(f"{SHOP.replace('top: 3', 'top: 9')}source: {{table: orders}}\nduplicates: {rule}")
    add(orders, ("a", 1, "1"), ("b", 2, "2"), ("c", 4, "3"), configuration=FEED)
    assert take(site, spark) == 3
    for amount in ("10", "20", "30"):
        DeltaTable(orders).update({"amount": amount}, predicate="event_id = '1'")
    DeltaTable(orders).delete("event_id = '2'")
    add(orders, ("a", 30, "1"), ("c", 4, "3"), ("d", 8, "4"), mode="overwrite")
    site.hourly(NOON)
    assert site.scores() == scores
    site.stream(NOON + 1)
    assert site.scores() == scores


@pytest.mark.release
def test_rows_without_ids_that_are_deleted_and_appended_again_do_not_count_twice(site, orders, spark):
    add(orders, ("a", 1), ("b", 2), partition_by="item_id")
    assert take(site, spark) == 2
    DeltaTable(orders).delete("item_id = 'a'")
    add(orders, ("a", 1))
    status, _, said = site.attempt("batch", "hourly")
    assert (status, "source.deletes: expire" in said, len(site.rows("events"))) == (2, True, 2), said
    site.define(SHOP + "source: {table: orders, deletes: expire}")
    assert take(site, spark) == 1


@pytest.mark.release
def test_a_feed_that_is_turned_on_as_the_refusal_advises_loses_no_row(site, orders, spark):
    add(orders, ("a", 1, "1"))
    assert take(site, spark) == 1
    add(orders, ("a", 1, "1"), ("b", 2, "2"), mode="overwrite")
    assert "delta.enableChangeDataFeed" in site.attempt("batch", "hourly").err
    site.define(SHOP + "source: {table: orders}\nduplicates: latest")
    assert "only that gives its deletes" in site.attempt("batch", "hourly").err
    DeltaTable(orders).alter.set_table_properties(FEED)
    add(orders, ("c", 4, "3"))
    DeltaTable(orders).delete("event_id = '1'")
    assert source_lag(site.lake).messages == 4
    site.hourly(NOON)
    assert (site.scores(), source_lag(site.lake)) == ({"c": 4, "b": 2}, Lag(0, 0))


@pytest.mark.release
def test_a_table_that_spark_writes_with_deletion_vectors_and_merges_is_followed(site, orders, spark):
    site.define(f"{SHOP}source: {{table: orders}}\nduplicates: latest\ngates: off")
    table = f"delta.`{orders}`"
    rows = (
        f"SELECT id AS event_id, 'a' AS item_id, {{}} AS amount, {NOON - 60} AS ts FROM range(0, {{}}, 1, 3)"
    )
    features = "'delta.enableChangeDataFeed' = true, 'delta.enableDeletionVectors' = true"
    spark.sql(f"CREATE TABLE {table} USING delta TBLPROPERTIES ({features}) AS {rows.format(1, 9)}")
    assert take(site, spark) == 9
    merge = "WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"
    spark.sql(f"MERGE INTO {table} t USING ({rows.format(10, 12)}) s ON t.event_id = s.event_id {merge}")
    assert take(site, spark) == 12
    spark.sql(f"DELETE FROM {table} WHERE event_id % 4 = 0")
    site.hourly(NOON)
    assert (site.scores(), take(site, spark)) == ({"a": 90}, 0)


def test_a_wrong_table_is_refused_and_nothing_writes_to_a_kafka_that_nobody_reads(site, orders):
    assert "no Delta table at" in site.attempt("batch", "hourly", "--as-of", iso(NOON)).err
    write_deltalake(orders, pa.table({"sku": ["a"], "ts": [SOON]}))
    assert "has no column 'item_id'. It has: sku, ts" in site.attempt("stream", "--once").err
    assert "in place of Kafka" in site.attempt("send", site.file([{"item_id": "a", "ts": NOON}])).err
    with serving(site, "--open") as http:
        assert http.post("/v1/events", json={"item_id": "a"}).status_code == 409
        assert http.get("/readyz").json() == {"status": "ok", "redis": True}
