"""What shops' tables do: no header, cells on an order's first line only, footers, and shared ids."""

import csv
import datetime as dt
from random import Random

import openpyxl
import pytest

from hitparade.core.errors import InputError
from hitparade.events.files import conflicts, rows
from hitparade.events.json_fields import NOT_SINGLE
from support.reading import T, deployment_with, from_file, sent_and_read

ORDERS = "fields: {order: string, status: label}\nfill_down: {within: order, fields: [status, ts]}"


@pytest.fixture
def table(tmp_path):
    def write(text):
        (path := tmp_path / "table").write_text(text)
        return path

    return write


def workbook(path, lines):
    book = openpyxl.Workbook()
    for line in lines:
        book.active.append(line)
    book.save(path)
    return path


@pytest.mark.parametrize("mark", ",;\t|")
@pytest.mark.parametrize("first", ["", "ts,receipt,item_id\n"])
def test_a_stated_header_loses_no_first_row(table, mark, first):
    path = table(f"{first}{T},1,a\n{T},2,b\n".replace(",", mark).replace("b\n", '"b, c, d, e, f, g"\n'))
    assert from_file(path, deployment_with("header: [ts, receipt, item_id]"), "item_id") == [
        ("a",),
        ("b, c, d, e, f, g",),
    ]


def test_a_file_with_no_header_is_refused_with_the_key(table):
    with pytest.raises(InputError, match="list its columns under `header`"):
        from_file(table(f"{T},a\n"), deployment_with(""))


def test_a_sheet_with_no_header_has_its_date_and_time_in_two_cells(tmp_path):
    path = workbook(tmp_path / "till.xlsx", [[dt.date(2025, 6, 10), dt.time(7, 15), "bun"]])
    deployment = deployment_with("header: [day, at, item_id]\ncolumns: {ts: [day, at]}")
    assert from_file(path, deployment, "item_id", "ts") == [("bun", "2025-06-10T07:15:00")]


@pytest.mark.parametrize("batch_rows", [1, 7, 1000])
def test_a_cell_takes_the_last_value_of_its_own_order_however_far_above(table, monkeypatch, batch_rows):
    monkeypatch.setattr(rows, "BATCH_ROWS", batch_rows)
    random = Random(batch_rows)
    lines = ["order,status,item_id,ts"]
    last = {}
    expected = []
    for _ in range(200):
        order = random.choice(["", *map(str, range(25))])
        status = random.choice(["", "", " ", "paid", "void"])
        lines.append(f"{order},{status},a,{T}")
        if order and status.strip():
            last[order] = status
        expected.append((status.strip() or last.get(order),))
    assert from_file(table("\n".join(lines) + "\n"), deployment_with(ORDERS), "status") == expected


def test_a_filled_time_is_sent_too(table):
    path = table("order,status,item_id,ts\n1,Paid,a,13/6/2025\n1,,b,\n2,,c,\n")
    expected = [("a", "paid", "2025-06-13T00:00:00"), ("b", "paid", "2025-06-13T00:00:00"), "ts is missing"]
    assert from_file(path, deployment_with(ORDERS), "item_id", "status", "ts") == expected
    assert sent_and_read(path, deployment_with(ORDERS), "item_id", "status", "ts") == expected


@pytest.mark.parametrize(
    "footer",
    [
        "Total_Rows,2\nTotal_Amount,14.00\nTotal_Units,12",
        "Total_Rows,2,,,\n",
        "Total Units:,12\n",
        "Total,,,14.00,\n\nCountry,Units\nUS,3\n",
        '\n"Confidential, do not distribute"\nAcme Ltd\n',
        "Report generated on 2025-06-11 09:00\n",
        "(2 rows)\n",
    ],
)
@pytest.mark.parametrize("batch_rows", [1, 1000])
def test_a_footer_is_no_reject(table, tmp_path, monkeypatch, capsys, footer, batch_rows):
    monkeypatch.setattr(rows, "BATCH_ROWS", batch_rows)
    text = f"item_id,ts,n,price,note\nTotal,2025-06-10,1,2,\nb,2025-06-10,1,2,\n{footer}"
    for path in (table(text), workbook(tmp_path / "book", csv.reader(text.splitlines()))):
        assert from_file(path, deployment_with(""), "item_id") == [("Total",), ("b",)]
        assert "of totals or remarks" in capsys.readouterr().err


def test_a_broken_last_row_is_no_footer(table):
    path = table("item_id,ts,n\na,2025-06-10,1\n\nb,soon,1\nTotal Recall,,1\nc\n")
    assert from_file(path, deployment_with(""), "item_id") == [
        ("a",),
        "ts is not a time",
        *["ts is missing"] * 2,
    ]


def test_a_lone_comma_between_semicolons_is_refused_until_another_number_shows_its_meaning(table):
    deployment = deployment_with("fields: {price: decimal}")
    text = f"item_id;ts;price\na;{T};1,234\n"
    with pytest.raises(InputError, match=r"comma in '1,234'.*decimal_mark"):
        from_file(table(text), deployment)
    assert float(from_file(table(f"{text}b;{T};2,50\n"), deployment, "price")[0][0]) == 1.234


@pytest.mark.parametrize(
    "settings", ["columns: {event_id: order}", "fields: {order: string}\nunique: [order]"]
)
def test_one_id_on_two_items_is_refused_however_far_apart_and_a_copy_is_not(table, monkeypatch, settings):
    monkeypatch.setattr(rows, "BATCH_ROWS", 50)
    monkeypatch.setattr(conflicts, "_ROWS_OF_A_BUCKET", 40)
    text = "order,item_id,ts\n" + "".join(f"o{n},caf\u00e9,{T}\n" for n in range(300))
    assert len(from_file(table(f"{text}o7, cafe\u0301,{T + 1}\n"), deployment_with(settings))) == 301
    with pytest.raises(
        InputError, match=r"the id 'o7' stands on both 'café' and 'mug'.*`unique: \[order, item_id\]`"
    ):
        from_file(table(f"{text} o7,mug,{T}\n"), deployment_with(settings))


@pytest.mark.parametrize("batch_rows", [1, 1000])
def test_a_short_row_above_more_events_is_no_footer(table, monkeypatch, batch_rows):
    monkeypatch.setattr(rows, "BATCH_ROWS", batch_rows)
    path = table(f'item_id,ts,n,note\nTotal Recall,,,\n\nlamp,n/a,,\na,{T},1,"two\nlines"\nrug,,,\n')
    assert from_file(path, deployment_with(""), "item_id") == [
        "ts is missing",
        "ts is not a time",
        ("a",),
        "ts is missing",
    ]


def test_a_list_in_a_cell_is_no_item(table):
    path = table(f"item_id\tts\n['a', 'b']\t{T}\n[\"a\"]\t{T}\n[untitled]\t{T}\n")
    assert from_file(path, deployment_with(""), "item_id") == [
        *[f"item_id {NOT_SINGLE}"] * 2,
        ("[untitled]",),
    ]
    with pytest.raises(InputError, match="with a row for each element"):
        from_file(path, deployment_with("each: item_id"))


@pytest.mark.parametrize(
    ("day", "time", "numbers"),
    [
        ("6/13/2025 12:00:00 AM", "2:05:00 PM", "epoch"),
        ("20250613", "140500", "yyyymmdd"),
        ("45821", "0.586806", "spreadsheet"),
    ],
)
def test_a_date_and_a_time_of_day_as_programs_write_them(table, day, time, numbers):
    deployment = deployment_with(f"columns: {{ts: [day, time]}}\ntime_numbers: {numbers}")
    path = table(f"item_id,day,time\na,{day},{time}\n")
    assert from_file(path, deployment, "ts") == [("2025-06-13T14:05:00",)]
