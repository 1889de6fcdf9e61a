"""What becomes of a reject: its dead letter, and its replay."""

import json
from contextlib import closing

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hitparade.core.clock import SECOND
from hitparade.events.files.source import SourceFile
from hitparade.lake.log import EventLog
from hitparade.lake.quarantine import rejects_by_reason
from hitparade.runtime.spark.session import use_deployment
from hitparade.streaming.loop import run_ticks
from support.avro import encode, record
from support.quarantine import fill
from support.site import NOON, SHOP, sale
from support.topics import append, produce, read_topic

pytestmark = pytest.mark.release

WHOLE_NUMBERS = SHOP.replace("amount: decimal", "amount: integer") + "kafka: {partitions: 1}\n"
# The log keeps a field's type, so the fix is a new field on the same column.
FRACTIONS = SHOP.replace("amount", "price") + "columns: {price: amount}\nkafka: {partitions: 1}\n"


def listed(site):
    return {each.reason: each.count for each in rejects_by_reason(site.lake)}


def logged(site, *columns):
    return sorted(tuple(row[name] for name in columns) for row in site.rows("events"))


def test_a_dead_letter_has_the_bytes_the_reason_and_the_place_at_least_once(site, spark, monkeypatch):
    site.define(WHOLE_NUMBERS)
    messages = [b"\xff\x00", b"", b"x" * 1_000_000, b' {"item_id": "a"}\n']
    produce(site, sale(1, "a", 1), *messages)
    monkeypatch.setattr(EventLog, "append_files", lambda *_: 1 / 0)  # they go first, so a crash loses none
    with pytest.raises(ZeroDivisionError):
        append(site, spark)
    letters = read_topic(site.home.kafka, f"{site.name}.dead-letters")
    assert sorted((each.key, each.value) for each in letters) == sorted((b"key", m) for m in messages)
    assert dict(next(each for each in letters if each.value == messages[-1]).headers) == {
        "hitparade.reason": b"ts is missing",
        "hitparade.topic": f"{site.name}.events".encode(),
        "hitparade.partition": b"0",
        "hitparade.offset": b"4",
        "hitparade.timestamp": str(read_topic(site.home.kafka, f"{site.name}.events")[4].timestamp).encode(),
    }


@pytest.mark.parametrize(("setting", "amount"), [("on", 1), ("off", "lots")])
def test_with_no_rejects_or_turned_off_no_dead_letter_is_sent(site, spark, setting, amount):
    site.define(SHOP + f"kafka: {{dead_letters: {setting}, partitions: 1}}")
    produce(site, sale(1, "a", amount))
    append(site, spark)
    letters = f"{site.name}.dead-letters"
    assert (letters in site.broker.topics()) == (setting == "on")
    assert setting == "off" or read_topic(site.home.kafka, letters) == []


def test_a_replay_beside_a_stream_counts_each_fixed_reject_once(site, spark):
    definition = WHOLE_NUMBERS.replace("charts:", "charts:\n  orders: {sum: 1}") + "stream: {tick: 1s}\n"
    site.define(definition)
    use_deployment(spark, site.deployment)
    produce(site, sale(None, "a", "1.5"), sale(None, "a", "1.5"), sale(3, "b", "2.5", ts=None), b"\xff")
    with closing(run_ticks(spark, site.lake, site.home)) as ticks:
        while not next(ticks).rejected:
            pass
        site.define(definition.replace(", amount: integer", "").replace("sum: amount", "sum: 2"))
        assert "Replayed 2 events" in site.run("quarantine", "replay").err
        assert "No reject has 'number'" in site.run("quarantine", "replay", "--reason", "number").err
        assert next(ticks).tick.mark.position == 2
    assert site.scores(chart="orders") == {"a": 2}
    assert listed(site) == {"ts is missing": 1, "not UTF-8 (raw is in base64)": 1}
    assert (len(site.rows("events")), len(site.rows("quarantine"))) == (2, 2)


def test_a_replay_that_dies_before_or_after_its_commit_loses_and_repeats_nothing(site, spark, monkeypatch):
    site.define(FRACTIONS)
    file = site.file(f"item_id,ts,amount\na,{NOON},1.5\nearly,{NOON * 3},1.5\n")
    place = {"reason": "old", "log_source": f"file:{file}", "log_position": 1}
    place["digest"] = SourceFile.inspect(file).digest
    lines = enumerate(file.read_text().splitlines()[1:], start=2)
    rows = [{**place, "raw": raw, "log_offset": n, "arrived_at": NOON * SECOND} for n, raw in lines]
    fill(site, rows, log_ends_at=1)
    early = {"dated more than 5 minutes after its arrival": 1}

    def die_in(step):
        with monkeypatch.context() as patch:
            patch.setattr(EventLog, step, lambda *_: 1 / 0)
            assert "ZeroDivisionError" in site.attempt("quarantine", "replay").err

    die_in("_commit")
    EventLog(spark, site.lake).new_position()  # the one that the replay had marked its row with
    assert listed(site) == {"old": 1, **early}
    die_in("drop_replayed_rejects")
    assert (listed(site), len(site.rows("quarantine"))) == (early, 2)
    site.run("quarantine", "replay", "--reason", "old")
    assert (logged(site, "item_id"), len(site.rows("quarantine"))) == ([("a",)], 1)


def test_rows_are_read_from_their_file_or_else_from_the_quarantine(site):
    site.define(WHOLE_NUMBERS)
    text = "item_id;ts;amount;till\n{0};13.01.2024;1;x\n{0};02.01.2024;1,5;y\n"
    kept, gone, changed = (
        site.file(text.format(name), f"{name}.csv") for name in ("kept", "gone", "changed")
    )
    lines = site.file([sale(None, "json", "1.5", till="y")], "gone.jsonl")
    parquet = site.folder / "gone.parquet"
    pq.write_table(pa.table({"item_id": ["parquet"], "ts": [NOON], "amount": [1.5]}), parquet)
    site.run("load", kept, kept, gone, changed, lines, parquet)
    ids = {item: event_id[:-1] + "3" for item, event_id in logged(site, "item_id", "event_id")}
    for file in (gone, lines, parquet):
        file.unlink()
    changed.write_text(text.format("another"))

    site.define(FRACTIONS.replace("{price: amount}", "{price: amount, shop: till}"))
    assert "3 rows cannot be read again without the file" in site.run("quarantine", "replay").err
    site.define(FRACTIONS)
    site.run("quarantine", "replay", "--reason", "whole number")
    rows = [row for row in site.rows("events") if row["price"] == 1.5]
    assert sorted((row["item_id"], row["shop"], f"{row['ts']:%F}") for row in rows) == [
        ("changed", None, "2024-01-02"),
        ("gone", None, "2024-01-02"),
        ("json", "y", "2025-01-01"),
        ("kept", "y", "2024-01-02"),
        ("parquet", None, "2025-01-01"),
    ]
    assert ids.items() <= {(row["item_id"], row["event_id"]) for row in rows}  # those that `load` gives
    assert listed(site) == {}


def test_avro_is_decoded_again_from_its_bytes(site, spark):
    def use(schema):
        site.file(json.dumps(schema), "sale.avsc")
        site.define(SHOP + "kafka: {format: avro, schema: sale.avsc, dead_letters: off}")

    right = record("Sale", item_id="string", amount="string", ts="long")
    use(record("Sale", amount="string", item_id="string", ts="long"))
    produce(site, encode(right, {"item_id": "a", "amount": "2", "ts": NOON}))
    append(site, spark)
    use(right)
    site.run("quarantine", "replay")
    assert logged(site, "item_id", "amount", "log_offset", "log_position") == [("a", 2, 0, 2)]
