"""Taking a load back, replacing it, and reading a span of Kafka again."""

import json
import time
from contextlib import closing

import pytest
from kafka import KafkaAdminClient, TopicPartition

from hitparade.batch.corrections import withdrawal
from hitparade.core.clock import SECOND
from hitparade.lake.loads import Load, record_loads
from hitparade.lake.log import EventLog
from hitparade.lake.moderation import ERASE, record_erasure
from hitparade.lake.people import id_hashes
from hitparade.lake.seals import Seal, record_seal
from hitparade.runtime.spark.session import use_deployment
from hitparade.schemas.marks import Mark
from hitparade.streaming.live import LiveBoards
from support.site import NOON, SHOP, iso, sale
from support.topics import append, produce

DAY = 86_400
DAILY = """
fields: {amount: decimal}
windows: {all: {all_time: true}, day: {calendar: day}}
charts:
  sales: {sum: amount, limits: [{per: [user_id], every: 1h}]}
"""


def die_in(site, monkeypatch, owner, step, *words):
    with monkeypatch.context() as patch:
        patch.setattr(owner, step, lambda *_: 1 / 0)
        assert "ZeroDivisionError" in site.attempt(*words).err


@pytest.mark.slow
def test_an_unloaded_file_leaves_boards_totals_and_closed_days_and_gives_way_to_others(site, monkeypatch):
    site.define(DAILY)
    then = NOON - DAY
    events = [sale("copied", "wrong", 100, then), sale(2, "wrong", 100, then, user_id="u"), sale(3, "x", "?")]
    wrong = site.file(events)
    right = site.file([sale("copied", "a", 1, then + 1), sale(4, "b", 2, then + 1, user_id="u")])
    site.run("load", wrong, right)
    site.nightly(midnight := NOON - DAY // 2, "--only", "audit")
    assert site.scores() == {"wrong": 200}

    wrong.unlink()
    die_in(site, monkeypatch, withdrawal, "_delete_withdrawn", "unload", wrong, "--as-of", iso(NOON))
    assert site.scores() == {row["item_id"]: row["total"] for row in site.rows("totals")} == {"b": 2, "a": 1}
    assert site.snapshot(midnight, "item_id", "score", window="day") == [("b", 2), ("a", 1)]
    site.run("unload", wrong, "--as-of", iso(NOON))
    assert (site.scores(), len(site.rows("events"))) == ({"b": 2, "a": 1}, 2)
    assert site.rows("quarantine") == site.rows("exclusions") == site.rows("withdrawals") == []
    assert [each["file"] for each in json.loads(site.run("loads", "--format", "json").out)] == [str(right)]
    assert "is not in the log" in site.attempt("unload", wrong).err
    assert site.lake.open("withdrawals").metadata().configuration["hitparade.format"] == "1"


@pytest.mark.release
def test_a_replacement_counts_in_place_of_a_load_in_the_wrong_zone_and_never_beside_it(
    site, spark, monkeypatch
):
    site.define(SHOP + "timezone: Asia/Tokyo")
    file = site.file("item_id,amount,ts\na,1,2025-01-01 11:30\n", "day.csv")
    site.run("load", file)
    file.write_text(file.read_text() + "b,2,2025-01-01 11:40\n")
    site.run("load", file)
    site.define(SHOP)
    words = ("load", "--replace", file, "--as-of", iso(NOON))

    die_in(site, monkeypatch, EventLog, "_commit", *words)
    site.load([sale("takes its position", "c", 4)])
    die_in(site, monkeypatch, withdrawal, "decide_withdrawal", *words)
    use_deployment(spark, site.deployment)
    with closing(LiveBoards(spark, site.lake)) as live:
        live.refresh(NOON * SECOND, site.home.redis_url)
        assert (site.scores(), site.scores("hour")) == ({"c": 4, "b": 2, "a": 1}, {"c": 4})
    site.run(*words)
    assert site.scores() == site.scores("hour") == {"c": 4, "b": 2, "a": 1}
    assert (len(site.rows("events")), len(site.rows("loads")), len(site.rows("file_rows"))) == (3, 2, 2)

    file.write_text("item_id,amount,ts\nd,8,2025-01-01 11:50\n")
    assert "they would be lost" in site.attempt(*words).err


@pytest.mark.slow
def test_a_span_of_kafka_is_read_again_beside_a_stream(site, spark):
    def order(event_id, item, paid, ts=NOON - 60, **fields):
        return {"event_id": event_id, "item_id": item, "paid": paid, "ts": ts, **fields}

    right = SHOP + "kafka: {partitions: 1, dead_letters: off}\ncolumns: {amount: paid, user_id: buyer}\n"
    site.define(right)
    produce(site, order(1, "a", 1, shop="x"))
    append(site, spark)
    first = iso(time.time())
    site.define(right.replace("paid", "piad").replace("buyer", "byuer"))
    produce(site, order(2, "a", 2), order(None, "b", 4), order(3, "b", 8, buyer="gone"), b"?")
    append(site, spark)
    site.define(right)
    last = iso(time.time())
    produce(site, order(2, "a", 2, NOON - 30))
    append(site, spark)
    record_erasure(site.lake, ERASE, {"user_id": id_hashes(["gone"])}, "me")
    site.hourly(NOON)
    with closing(LiveBoards(spark, site.lake)) as live:
        live.refresh(NOON * SECOND, site.home.redis_url)
        assert site.scores() == {"a": 1}
        site.run("reread", "--from", first, "--to", last, "--as-of", iso(NOON))
        assert site.scores() == {"b": 4, "a": 3}
        live.refresh((NOON + 1) * SECOND, site.home.redis_url)
    assert (site.scores(), site.top("sales", "all")["layer"]) == ({"b": 4, "a": 3}, "live")
    assert (len(site.rows("events")), len(site.rows("quarantine"))) == (4, 1)

    with closing(KafkaAdminClient(bootstrap_servers=site.home.kafka)) as admin:
        admin.delete_records({TopicPartition(f"{site.name}.events", 0): 2})
    version = site.lake.open("events").version()
    assert "no longer holds offsets 1 to 1" in site.attempt("reread", "--from", first).err
    assert site.lake.open("events").version() == version


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["unload"], "name the files"),
        (["unload", "/in/old.csv"], "retention has sealed its events"),
        (["unload", "/in"], "retention has sealed its events"),
        (["unload", "/in/day.csv"], "Choose with --number: 2, 3, 4"),
        (["unload", "--number", 3], "unload --number 4"),
        (["unload", "--number", 9], "load 9 is not in the log"),
        (["reread", "--from", iso(NOON - 1)], "retention has sealed the events"),
        (["reread", "--from", "noon"], "--from: "),
        (["load", "any.csv", "--force"], "follows --replace"),
    ],
)
def test_what_cannot_be_taken_back_is_refused_before_anything_starts(offline, words, message):
    days = [Load(n, "file:/in/day.csv", f"d{n}", 0, 0, ("d3",) if n == 4 else ()) for n in (2, 3, 4)]
    record_loads(offline.lake, [Load(1, "file:/in/old.csv", "d1", 0, 0), *days])
    record_seal(offline.lake, Seal(Mark(NOON * SECOND, 1, 0), 0, {}))
    status, _, error = offline.attempt(*words)
    assert (status, message in error) == (2, True), error
