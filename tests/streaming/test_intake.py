"""A micro-batch is one job of one stage, and each append is handed over."""

import json
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from kafka import KafkaAdminClient
from pyspark.sql import functions as F

from hitparade.lake.log import EventLog
from hitparade.lake.moderation import ERASE, record_erasure
from hitparade.lake.people import person_hashes
from hitparade.runtime.spark.session import use_deployment
from hitparade.streaming.intake import Intake
from hitparade.streaming.intake_plan import QueryPlan, Tap
from support.site import SHOP, sale, wait_for
from support.topics import append, produce, read_topic


@pytest.fixture
def intake(site, spark):
    site.define(SHOP + "stream: {tick: 1s}\nreview: amount > 100\n")
    use_deployment(spark, site.deployment)
    site.broker.ensure_topics()
    intake = Intake(spark, site.lake, site.broker)
    yield intake
    intake.stop()


def start(site, intake, tap=None):
    intake.start(site.home.checkpoint(site.name), once=False, accept_gap=False, tap=tap)


def appended(site, intake, *messages):
    """They may fall into more than one micro-batch."""
    produce(site, *messages)
    appends = []
    while sum(sum(each.head.offsets.values()) for each in appends[-1:]) < sum(
        partition.end_offset for partition in site.broker.partitions()
    ):
        taken = intake.take(60)
        assert taken
        appends += taken
    return appends


def doubling(folder, delivers=True):
    def sink(folder, token, partition, events):
        pq.write_table(events, Path(folder, f"{token}-{partition}.tapped"))
        return delivers

    return Tap(lambda rows: rows.withColumn("_tap_twice", F.col("amount") * 2), partial(sink, str(folder)))


def tapped(folder, appends):
    files = [file for each in appends for file in folder.glob(f"{each.token}-*.tapped")]
    return [row for file in files for row in pq.read_table(file).to_pylist()]


def test_a_tick_with_rejects_is_one_job_of_one_stage_and_is_not_planned_again(
    site, spark, intake, monkeypatch
):
    start(site, intake, tap := doubling(site.folder))
    monkeypatch.setattr(QueryPlan, "summaries", lambda *_: pytest.fail("planned again"))
    scheduler = spark.sparkContext._jsc.sc().dagScheduler()
    jobs = scheduler.nextJobId()
    stages = scheduler.nextStageId()
    appends = appended(site, intake, sale(1, "a", 1), sale(2, "b", "lots"), sale(3, "c", 500))
    assert scheduler.nextJobId() - jobs == scheduler.nextStageId() - stages == len(appends)
    assert [each.head.position for each in appends] == [*range(1, len(appends) + 1)]
    assert appends[-1].head == EventLog(spark, site.lake).head()
    assert ({each.tap for each in appends}, sum(each.events for each in appends)) == ({tap}, 2)
    assert [reason for each in appends for reason in each.rejected] == [site.rows("quarantine")[0]["reason"]]
    rows = tapped(site.folder, appends)
    assert sorted((row["_tap_twice"], row["_held"]) for row in rows) == [(2, False), (1000, True)]
    for row in rows:
        del row["_tap_twice"]
    assert sorted(rows, key=str) == sorted(
        ({name: x[name] for name in rows[0]} for x in site.rows("events")), key=str
    )
    assert sorted(row["item_id"] for row in EventLog(spark, site.lake).read().collect()) == ["a", "c"]


def test_a_new_tap_and_an_erasure_hold_from_the_next_append_on(site, intake):
    start(site, intake)
    assert [each.tap for each in appended(site, intake, sale(1, "a", 1, user_id="ann"))] == [None]
    intake.use(tap := doubling(site.folder))
    assert [each.tap for each in appended(site, intake, sale(2, "b", 1))] == [tap]
    record_erasure(site.lake, ERASE, person_hashes("user_id", ["ann"], site.deployment), "me")
    theirs = [sale(3, "c", 1, user_id="ann"), sale(4, "c", "lots", user_id="ann")]
    appends = appended(site, intake, *theirs, sale(5, "d", 1), other := sale(6, "d", "lots"))
    assert [row["item_id"] for row in tapped(site.folder, appends)] == ["d"]
    assert sorted(row["item_id"] for row in site.rows("events")) == ["a", "b", "d"]
    assert [json.loads(row["raw"]) for row in site.rows("quarantine")] == [other]
    assert [json.loads(x.value) for x in read_topic(site.home.kafka, f"{site.name}.dead-letters")] == [other]


def test_a_partition_that_is_added_while_the_query_begins_is_read(site, intake, monkeypatch):
    before = len(site.broker.partitions())
    plan = Intake._plan

    def plan_and_add_partition(self):
        if len(site.broker.partitions()) == before:
            with closing(KafkaAdminClient(bootstrap_servers=site.home.kafka)) as admin:
                admin.create_partitions({site.deployment.kafka.topics[0]: before + 1})
            wait_for(lambda: len(site.broker.partitions()) > before, "the partition")
        return plan(self)

    monkeypatch.setattr(Intake, "_plan", plan_and_add_partition)
    start(site, intake)
    appends = appended(site, intake, sale(1, "a", 1), sale(2, "b", 1))
    assert (sum(each.events for each in appends), len(appends[-1].head.offsets)) == (2, before + 1)


def test_it_waits_without_the_lock_until_an_append_is_taken(site, spark, intake, monkeypatch):
    monkeypatch.setattr("hitparade.streaming.intake._MOST_UNTAKEN", 1)
    produce(site, sale(1, "a", 1))
    start(site, intake)
    log = EventLog(spark, site.lake)
    wait_for(lambda: log.head().position, "the first append")
    produce(site, sale(2, "b", 1))
    time.sleep(1.5)  # for a trigger to pass
    assert log.new_position().position == 2
    assert [[each.head.position for each in intake.take(60)] for _ in range(2)] == [[1], [3]]


def test_events_are_stored_though_the_sink_fails(site, spark):
    produce(site, sale(1, "a", 1))
    (only,) = append(site, spark, doubling(site.folder, delivers=False))
    assert (only.tap, only.events, len(site.rows("events"))) == (None, 1, 1)


def test_a_large_message_is_read_by_a_plan_that_measures_its_batches(site, intake):
    start(site, intake)
    assert not intake._run.appender.plan.takes_large_messages
    appended(site, intake, sale(1, "a", 1), sale(2, "b", 1, note="x" * 100_000))
    assert intake._run.appender.plan.takes_large_messages
    assert sorted(row["item_id"] for row in site.rows("events")) == ["a", "b"]


def test_the_log_gains_a_field_with_its_declared_type(site, spark):
    produce(site, sale(1, "a", 1))
    append(site, spark)
    site.define(SHOP.replace("shop: label", "shop: label, size: label").replace("[shop]", "[size]"))
    produce(site, sale(2, "b", 1, size="XL"))
    append(site, spark)
    assert sorted((row["item_id"], row["size"]) for row in site.rows("events")) == [("a", None), ("b", "xl")]
    assert EventLog(spark, site.lake).read().where("size = 'xl'").count() == 1
    site.define(SHOP.replace("amount: decimal", "amount: decimal, size: string"))
    assert "'size' as label" in site.attempt("batch", "hourly").err
