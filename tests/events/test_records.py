"""Lists, joined columns and Debezium's deletes, in files and messages alike."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hitparade.core.errors import InputError
from hitparade.events import records
from hitparade.events.cutting import FEWEST_OF_A_SHAPE
from hitparade.events.files import json_stream, wrappers
from hitparade.events.files.staging import stage
from hitparade.events.json_fields import NOT_SINGLE
from hitparade.events.passing import DELETE, EMPTY_LIST, TOMBSTONE
from hitparade.service.admission import Admission, Refused
from support.reading import ARRIVAL, T, deployment_with, from_file, from_messages, sent_and_read

LINES = "fields: {n: integer}\ncolumns: {event_id: id, item_id: lines.sku, n: lines.n}\neach: lines"
ORDERS = [
    {"id": "o1", "lines": [{"sku": "mug", "n": 2}, {"sku": "mug", "n": 1}], "ts": T},
    {"id": "o2", "lines": [], "ts": T},
    {"id": "o3", "lines": [{"sku": None, "n": 1}, {"sku": "rug", "n": 3}], "ts": T},
]
EVENTS = [("o1:0", "mug", 2), ("o1:1", "mug", 1), "lines.sku is missing", ("o3:1", "rug", 3)]
COLUMNS = ("event_id", "item_id", "n")


def lines_of(values):
    return "".join(json.dumps(value) + "\n" for value in values)


SAVES = {
    "lines": lambda path: path.write_text(lines_of(ORDERS)),
    "array": lambda path: path.write_text(json.dumps(ORDERS, indent=1)),
    "wrapped": lambda path: path.write_text(json.dumps({"count": 3, "orders": ORDERS, "errors": []})),
    "nested": lambda path: path.write_text(json.dumps({"data": {"orders": ORDERS}}, indent=1)),
    "a line each": lambda path: path.write_text(
        '{"orders": [\n' + ",\n".join(map(json.dumps, ORDERS)) + "\n]}"
    ),
    "pages": lambda path: path.write_text(
        lines_of({"orders": page} for page in ([], ORDERS[:1], ORDERS[1:], []))
    ),
    "an array of pages": lambda path: path.write_text(json.dumps([{"orders": [each]} for each in ORDERS])),
    "in a string": lambda path: path.write_text(
        lines_of(o | {"lines": json.dumps(o["lines"])} for o in ORDERS)
    ),
    "parquet": lambda path: pq.write_table(pa.Table.from_pylist(ORDERS), path),
}


@pytest.mark.parametrize("kind", SAVES)
def test_each_line_of_an_order_is_an_event_however_the_file_was_saved(tmp_path, kind):
    SAVES[kind](path := tmp_path / "orders")
    assert from_file(path, deployment_with(LINES), *COLUMNS) == EVENTS
    assert sent_and_read(path, deployment_with(LINES), *COLUMNS) == EVENTS


def test_a_message_gives_the_same_and_a_rejected_element_reads_again_alone():
    deployment = deployment_with(LINES)
    assert from_messages(map(json.dumps, ORDERS), deployment, *COLUMNS) == [
        *EVENTS[:2],
        EMPTY_LIST,
        *EVENTS[2:],
    ]
    (texts,) = records.record_texts([(0, "", ORDERS[2])], deployment)
    assert from_messages(texts.columns["_raw"].to_pylist()[1:], deployment, *COLUMNS) == EVENTS[3:]


@pytest.mark.parametrize(
    ("settings", "ids"),
    [
        ("columns: {event_id: page, item_id: orders.lines.sku}", ["p:0:0", "p:0:1", "p:1:0"]),
        ("columns: {event_id: orders.id, item_id: orders.lines.sku}", ["x:0", "x:1", "y:0"]),
        ("columns: {event_id: orders.lines.sku, item_id: orders.lines.sku}", ["a", "b", "c"]),
        (
            "columns: {user_id: orders.id, item_id: orders.lines.sku}\nunique: [user_id]",
            ["x:0", "x:1", "y:0"],
        ),
    ],
)
@pytest.mark.parametrize("is_long", [False, True])
def test_an_id_gets_only_the_positions_that_it_lacks(tmp_path, monkeypatch, settings, ids, is_long):
    orders = [{"id": "x", "lines": [{"sku": "a"}, {"sku": "b"}]}, {"id": "y", "lines": [{"sku": "c"}]}]
    (path := tmp_path / "page").write_text(json.dumps({"orders": orders, "page": "p", "ts": T}, indent=1))
    if is_long:
        monkeypatch.setattr(json_stream, "_CHUNK", 7)
        for module in (json_stream, wrappers):
            monkeypatch.setattr(module, "LONGEST_VALUE", 150)
    deployment = deployment_with(f"{settings}\neach: orders.lines")
    assert from_file(path, deployment, "event_id") == [(each,) for each in ids]
    assert sent_and_read(path, deployment, "event_id") == [(each,) for each in ids]


def test_tags_are_the_items_and_rows_with_no_id_keep_theirs_when_sent(tmp_path):
    (path := tmp_path / "posts").write_text(
        lines_of([{"tags": ["pop", "rock"], "ts": T}, {"ts": T}, {"tags": "pop", "ts": T}])
    )
    deployment = deployment_with("columns: {item_id: tags}\neach: tags")
    loaded = from_file(path, deployment, "item_id", "event_id")
    assert [item for item, _ in loaded] == ["pop", "rock", "pop"]
    assert len(set(loaded)) == 3
    assert sent_and_read(path, deployment, "item_id", "event_id") == loaded


def test_a_wrapper_needs_no_key_unless_two_of_its_lists_hold_events(tmp_path):
    sales = [{"item_id": "a", "ts": T}]
    (path := tmp_path / "page").write_text(
        json.dumps({"item_id": "export", "links": [{"next": 2}], "sales": sales})
    )
    assert from_file(path, deployment_with(""), "item_id") == [("a",)]
    path.write_text(json.dumps({"sales": sales, "refunds": sales}))
    with pytest.raises(InputError, match=r"both sales and refunds hold events.*`each: sales`"):
        from_file(path, deployment_with(""))


def test_a_wrapper_that_could_be_an_event_or_is_cut_off_is_refused(tmp_path):
    page = json.dumps({"item_id": "export", "ts": T, "rows": [{"item_id": "a", "ts": T}]}, indent=1)
    (path := tmp_path / "page").write_text(page)
    with pytest.raises(InputError, match="`each: rows`"):
        from_file(path, deployment_with(""))
    path.write_text(page[:-20])
    with pytest.raises(InputError, match="may be cut off"):
        from_file(path, deployment_with(""))


def test_a_path_into_a_list_without_each_is_refused_with_the_key(tmp_path):
    SAVES["lines"](path := tmp_path / "orders")
    with pytest.raises(InputError, match="add `each: lines`"):
        from_file(path, deployment_with("columns: {item_id: lines.sku}"))


def test_a_record_that_would_swell_is_one_reject(monkeypatch):
    monkeypatch.setattr(records, "_LARGEST_EXPANSION", 10_000)
    order = {"note": "x" * 1000, "lines": [{"sku": "a"}] * 20, "ts": T}
    (reason,) = from_messages([json.dumps(order)], deployment_with(LINES))
    assert "its list is too long" in reason


def test_the_service_stamps_an_order_once_and_refuses_it_whole():
    messages = [json.dumps(order).encode() for order in ({"lines": ORDERS[0]["lines"]}, *ORDERS[1:])]
    stamped, empty, broken = Admission(deployment_with(LINES)).judge(messages, ARRIVAL)
    ids = from_messages([stamped.message], deployment_with(LINES), "event_id")
    assert ids == [(stamped.event_id,), (stamped.event_id[:-1] + "1",)]
    assert (empty.message, broken) == (messages[1], Refused("lines.sku", "lines.sku is missing"))


@pytest.mark.parametrize("copies", [1, FEWEST_OF_A_SHAPE])
@pytest.mark.parametrize("name", ["item_id", "event_id", "user_id", "genre"])
@pytest.mark.parametrize("value", [["pop", "rock"], {"id": 1}])
def test_a_list_or_an_object_is_no_id_and_no_dimension(name, value, copies):
    deployment = deployment_with("fields: {genre: label, note: string}", by="genre")
    plain = {"item_id": "[a]", "ts": T, "note": value}
    read = from_messages(
        [json.dumps(plain), json.dumps(plain | {name: value})] * copies, deployment, "item_id"
    )
    assert read[-2:] == [
        ("[a]",),
        f"{name} {NOT_SINGLE}",
    ]


JOINED = "fields: {artist: string}\ncolumns: {item_id: [artist, title], ts: [Date, Time]}"
PLAYS = [
    {"artist": " Tin Heron", "title": "Intro", "Date": "2025-06-10", "Time": "07:15"},
    {"artist": "", "title": "Intro", "Date": "2025-06-10 00:00:00", "Time": "7:15 PM"},
    {"artist": "Mossbank", "title": "", "Date": "2025-06-10", "Time": ""},
]


def test_joined_columns_read_the_same_from_every_source(tmp_path):
    expected = [
        ("Tin Heron Intro", "2025-06-10T07:15:00"),
        ("Intro", "2025-06-10T19:15:00"),
        ("Mossbank", "2025-06-10T00:00:00"),
    ]
    deployment = deployment_with(JOINED)
    (tmp_path / "csv").write_text(
        "\n".join(map(",".join, [PLAYS[0], *(play.values() for play in PLAYS)])) + "\n"
    )
    (tmp_path / "json").write_text(lines_of(PLAYS))
    pq.write_table(pa.Table.from_pylist(PLAYS), tmp_path / "parquet")
    for path in list(tmp_path.iterdir()):
        assert from_file(path, deployment, "item_id", "ts") == expected
        assert sent_and_read(path, deployment, "item_id", "ts") == expected
    many = [json.dumps(play) for play in PLAYS] * FEWEST_OF_A_SHAPE
    assert from_messages(many, deployment, "item_id", "ts") == expected * FEWEST_OF_A_SHAPE


def test_a_misspelt_part_of_the_time_is_refused(tmp_path):
    (path := tmp_path / "plays").write_text("artist,title,Date,Tme\na,b,2025-06-10,07:15\n")
    with pytest.raises(InputError, match="no column is named 'Time'"):
        from_file(path, deployment_with(JOINED))


@pytest.mark.parametrize("copies", [1, FEWEST_OF_A_SHAPE])
def test_deletes_and_tombstones_are_passed_over_and_a_prefix_is_dropped(copies):
    row = {"item_id": "a", "ts": T}
    expected = {
        json.dumps({"before": None, "after": row, "op": "c"}): ("a",),
        json.dumps({"before": row, "after": None, "op": "d"}): DELETE,
        json.dumps({"schema": {}, "payload": {"before": row, "after": None, "op": "d"}}): DELETE,
        json.dumps(row | {"__deleted": "false"}): ("a",),
        json.dumps(row | {"__deleted": "true"}): DELETE,
        json.dumps(row | {"op": "d"}): ("a",),
        b"\0\0\0\xff\x07" + json.dumps(row).encode(): ("a",),
        None: TOMBSTONE,
        b"": "an empty message",
    }
    deployment = deployment_with("columns: {item_id: after.item_id, ts: after.ts}")
    assert from_messages([*expected] * copies, deployment, "item_id") == [*expected.values()] * copies


def test_a_file_counts_what_it_passes_over(tmp_path, capsys):
    (path := tmp_path / "orders").write_text(lines_of([*ORDERS, {"before": {}, "after": None, "op": "d"}]))
    with stage([path], deployment_with(LINES)) as staged:
        assert staged.rows == len(EVENTS)
    notes = capsys.readouterr().err
    assert "passed over 1 empty list" in notes
    assert "passed over 1 Debezium delete" in notes
