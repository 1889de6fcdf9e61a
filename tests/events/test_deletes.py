"""Under `duplicates: latest`, a delete of Debezium's is a row of the log."""

import json
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake

from hitparade.config.model import DELETED
from hitparade.core.errors import InputError
from hitparade.events.avro.decoder import AvroSchema
from hitparade.events.clean import clean, clean_schema
from hitparade.events.cutting import FEWEST_OF_A_SHAPE
from hitparade.events.files.staging import check_columns, stage
from hitparade.events.passing import DELETE, TOMBSTONE, TRUNCATION
from hitparade.events.records import record_texts
from hitparade.service.admission import Admission, Refused
from support.avro import encode, record
from support.reading import ARRIVAL, T, deployment_with, from_file, from_messages, sent_and_read

LATEST = "duplicates: latest\nfields: {n: integer}\n"
PATHS = "columns: {event_id: after.id, item_id: after.sku, ts: after.at, n: after.n}\n"
ENVELOPES = deployment_with(LATEST + PATHS, by="n")
FLAT = deployment_with(LATEST)
COLUMNS = ("event_id", "item_id", "ts", DELETED)
NO_ID = "after.id is missing or unreadable, so the delete names no event"
ROW = {"id": 1, "sku": "mug", "at": T, "n": 2}


def at(seconds):
    return datetime.fromtimestamp(seconds, UTC).replace(tzinfo=None).isoformat()


def change(op, before=None, after=None, source=None, seen=None):
    times = {"source": {"ts_ms": source and source * 1000}, "ts_ms": seen and seen * 1000}
    return {"before": before, "after": after, "op": op, **times}


CHANGES = [
    (change("c", after=ROW, source=T + 1), ("1", "mug", at(T), None)),
    (change("u", ROW, ROW | {"sku": "rug"}, T + 2), ("1", "rug", at(T), None)),
    (change("d", ROW, source=T + 3, seen=T + 4), ("1", "mug", at(T), True)),
    (change("d", ROW, source=T - 9), ("1", "mug", at(T), True)),
    (change("d", {"id": 1}, seen=T + 4), ("1", "(deleted)", at(T + 4), True)),
    (change("d", {"id": 1}), ("1", "(deleted)", at(ARRIVAL / 1e6), True)),
    (change("d", {"id": 1, "sku": "", "at": 0}, source=T), ("1", "(deleted)", at(T), True)),
    (change("d", ROW | {"at": 2 * T}, source=T), ("1", "mug", at(T), True)),
    (change("d", ROW | {"id": None}, source=T), NO_ID),
    (change("d", source=T), NO_ID),
    (change("c", after={"id": 2, "at": T}), "after.sku is missing"),
]
RECORDS, READ = map(list, zip(*CHANGES, strict=True))

SAVES = {
    "json": lambda path, rows: path.write_text("".join(json.dumps(row) + "\n" for row in rows)),
    "parquet": lambda path, rows: pq.write_table(pa.Table.from_pylist(rows), path),
    "delta": lambda path, rows: write_deltalake(path, pa.Table.from_pylist(rows)),
}


@pytest.mark.parametrize("copies", [1, FEWEST_OF_A_SHAPE])
def test_a_delete_has_its_rows_id_and_outdates_it(copies):
    messages = [*map(json.dumps, RECORDS), json.dumps(change("t", source=T)), None]
    assert from_messages(messages * copies, ENVELOPES, *COLUMNS) == [*READ, TRUNCATION, TOMBSTONE] * copies


def test_the_envelope_may_be_a_payload():
    deployment = deployment_with(LATEST + PATHS.replace("after", "payload.after"))
    messages = [json.dumps({"schema": {}, "payload": each}) for each in RECORDS[:8]]
    assert from_messages(messages, deployment, *COLUMNS) == READ[:8]


@pytest.mark.parametrize("kind", SAVES)
def test_a_file_gives_the_same_also_when_it_is_sent(tmp_path, kind):
    SAVES[kind](path := tmp_path / "changes", RECORDS)
    assert from_file(path, ENVELOPES, *COLUMNS) == READ
    assert sent_and_read(path, ENVELOPES, *COLUMNS) == READ


@pytest.mark.parametrize("kind", ["json", "parquet"])
def test_a_file_may_hold_nothing_but_deleted_keys(tmp_path, kind):
    SAVES[kind](path := tmp_path / "changes", RECORDS[4:6])
    assert from_file(path, ENVELOPES, *COLUMNS) == READ[4:6]
    with stage([path], ENVELOPES) as staged:
        check_columns(staged, ENVELOPES, lambda: False)
        assert staged.complete_rows == 2


def test_a_rejected_row_of_a_table_is_still_a_delete_when_it_is_read_again(tmp_path):
    SAVES["parquet"](path := tmp_path / "changes", [RECORDS[0], RECORDS[8]])
    with stage([path], ENVELOPES) as staged:
        _, raw = clean(next(staged.batches()), ENVELOPES, ARRIVAL)["_raw"].to_pylist()
    by_item = deployment_with(LATEST + PATHS + "unique: [item_id]")
    assert from_messages([raw], by_item, *COLUMNS) == [("mug", "mug", at(T), True)]


def test_avro_gives_the_same():
    row = record("Row", **{name: ["null", "string" if name == "sku" else "long"] for name in ROW})
    time = ["null", "long"]
    source = record("Source", ts_ms=time)
    schema = record(
        "Change", before=["null", row], after=["null", "Row"], op="string", source=source, ts_ms=time
    )
    deployment = deployment_with(LATEST + PATHS + "kafka: {format: avro, schema: change.avsc}")
    messages = [encode(schema, each) for each in RECORDS]
    assert from_messages(messages, deployment, *COLUMNS, writers=AvroSchema.parse([schema])) == READ


def test_a_flattened_delete_reads_alike_in_messages_and_tables(tmp_path):
    (path := tmp_path / "changes").write_text(
        "event_id,item_id,ts,n,__deleted,__source_ts_ms,__ts_ms,_deleted\n"
        f"1,mug,13/6/2025,2,false,{T}000,,true\n"
        f"1,,,many,true,{T}000,{T}999,\n"
        f",mug,{T},,true,,,\n"
    )
    expected = [
        ("1", "mug", "2025-06-13T00:00:00", None),
        ("1", "(deleted)", at(T), True),
        NO_ID.replace("after.id", "event_id"),
    ]
    assert from_file(path, FLAT, *COLUMNS) == expected
    assert sent_and_read(path, FLAT, *COLUMNS) == expected
    messages = [
        json.dumps({"event_id": 1, "__deleted": flag, "__ts_ms": T * 1000}) for flag in (True, "true")
    ]
    assert from_messages(messages, FLAT, *COLUMNS) == [expected[1]] * 2


def test_an_id_that_is_made_of_fields_never_takes_the_stand_in_item():
    deployment = deployment_with(LATEST + PATHS.replace("event_id", "user_id") + "unique: [user_id, item_id]")
    assert from_messages(map(json.dumps, [RECORDS[2], RECORDS[4]]), deployment, "event_id") == [
        ("1:mug",),
        NO_ID.replace("after.id", "after.sku"),
    ]


def test_under_each_a_delete_needs_its_list(tmp_path):
    deployment = deployment_with(LATEST + PATHS.replace("sku", "lines.sku") + "each: after.lines")
    order = {"id": 1, "at": T}
    rows = [order | {"lines": [{"sku": "mug"}, {"sku": "rug"}]}, order, order | {"lines": None}]
    deletes = [change("d", row, source=T + 1) for row in rows]
    SAVES["json"](path := tmp_path / "changes", deletes)
    expected = [
        ("1:0", "mug", at(T), True),
        ("1:1", "rug", at(T), True),
        *["after.lines.sku is missing, so the delete names no event of the list under `each`"] * 2,
    ]
    assert from_file(path, deployment, *COLUMNS) == expected
    assert sent_and_read(path, deployment, *COLUMNS) == expected
    (texts,) = record_texts([(0, "", deletes[0])], deployment)
    assert from_messages(texts.columns["_raw"].to_pylist()[1:], deployment, *COLUMNS) == expected[1:2]


def test_the_service_passes_a_delete_on_as_it_came():
    good, bad = Admission(ENVELOPES).many(json.dumps([RECORDS[4], RECORDS[8]]).encode(), ARRIVAL)
    assert (good.event_id, json.loads(good.message)) == ("1", RECORDS[4])
    assert bad == Refused("after.id", NO_ID)


def test_without_latest_deletes_are_passed_over_and_an_id_has_one_item(tmp_path):
    deployment = deployment_with("fields: {n: integer}\n" + PATHS)
    assert DELETED not in clean_schema(deployment).names
    assert from_messages([json.dumps(RECORDS[2])], deployment) == [DELETE]
    SAVES["json"](path := tmp_path / "changes", RECORDS[:2])
    with pytest.raises(InputError, match=r"stands on both.*`duplicates: latest`"):
        from_file(path, deployment)
