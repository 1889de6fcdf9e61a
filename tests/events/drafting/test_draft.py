import json

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hitparade.config.loader import parse_deployment
from support.site import parse_boards

COLUMNS = ["Order No", "Product", "Country", "Total: €", "Rank", "Order Date"]
ROWS = [
    [f"o{n // 2}", "ab"[n % 3 % 2], ["de", "us"][n % 2], n + 0.5, n, f"{n + 10}/6/2025"] for n in range(8)
]
RECORDS = [dict(zip(COLUMNS, row, strict=True)) for row in ROWS]


def as_csv(path, encoding="utf-8"):
    lines = (";".join(map(str, row)).replace(".", ",") for row in (["Sales, June"], [], COLUMNS, *ROWS))
    path.write_text("\n".join(lines), encoding)


def as_workbook(path):
    book = openpyxl.Workbook()
    for row in (["Sales"], COLUMNS, *ROWS):
        book.active.append(row)
    book.save(path)


SAVES = {
    "csv": as_csv,
    "xlsx": as_workbook,
    "json": lambda path: path.write_text("\n".join(map(json.dumps, RECORDS))),
    "parquet": lambda path: pq.write_table(pa.Table.from_pylist(RECORDS), path),
}


@pytest.mark.parametrize("kind", SAVES)
def test_a_draft_names_the_columns_of_its_sample(offline, tmp_path, kind):
    SAVES[kind](path := tmp_path / f"June sales.{kind}")
    drafted = parse_deployment(offline.run("init", path).out)
    assert (drafted.name, drafted.date_order) == ("june_sales", "day-first")
    assert {name: (f.source, f.type) for name, f in drafted.fields.items() if f.source != name} == {
        "item_id": ("Product", "string"),
        "ts": ("Order Date", "timestamp"),
        "order_no": ("Order No", "string"),
        "country": ("Country", "label"),
        "total": ("Total: €", "decimal"),
        "my_rank": ("Rank", "integer"),
    }


def test_a_draft_ranks_its_sample(offline, tmp_path, spark):
    as_csv(path := tmp_path / "sales.csv", "cp1252")
    offline.config.write_text(offline.run("init", path, "--encoding", "windows-1252").out)
    boards = parse_boards(offline.run("rank", path, "--format", "csv").out)
    assert boards["popular", "all", "all"] == [("a", 5), ("b", 3)]
    assert boards["by_total", "all", "de"] == [("a", 9.5), ("b", 4.5)]


def test_a_wide_title_is_no_header_and_an_order_of_two_lines_is_no_event(offline):
    rows = "".join(f"20250611,{min(n, 18)},a,\n" for n in range(20))
    drafted = parse_deployment(
        offline.run("init", offline.file(f"Sales,June,Acme\ndate,order,sku,note\n{rows}")).out
    )
    sources = [drafted.fields[name].source for name in ("item_id", "event_id")]
    assert (sources, drafted.time_numbers) == (["sku", "event_id"], "yyyymmdd")


def test_a_sample_without_times_is_refused(offline):
    status, _, error = offline.attempt("init", offline.file("sku,price\na,1\n"))
    assert (status, "no column holds times. It has: sku, price" in error) == (2, True)


@pytest.mark.parametrize("when", ["6/13/2025 12:00:00 AM,2:05:00 PM", "20250613,140500"])
def test_a_date_is_joined_with_its_time_of_day_however_they_are_written(offline, when):
    drafted = parse_deployment(offline.run("init", offline.file(f"Date,Time,Item\n{when},bun\n")).out)
    assert drafted.fields["ts"].parts == ("Date", "Time")
