import gzip
import json
from datetime import UTC, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hitparade.config.loader import parse_deployment
from hitparade.core.errors import InputError
from hitparade.events.files.messages import staged_messages
from hitparade.events.files.staging import stage

DEFINITION = """
name: files
fields: {price: decimal}
columns: {item_id: sku, price: order.price}
windows: {all: {all_time: true}}
charts: {sales: {sum: price}}
"""
CLEAN = "sku,ts,order.price\ncafé,2010-12-13 8:26,1234.5\nb,2010-12-1 9:00,2\n"
EXPECTED = [("café", "2010-12-13 8:26", "1234.5"), ("b", "2010-12-1 9:00", "2")]
NESTED = [{"SKU": sku, "ts": ts, "order": {"Price": json.loads(price)}} for sku, ts, price in EXPECTED]


@pytest.fixture
def read(tmp_path):
    def read(content, settings="", columns=("item_id", "ts", "price")):
        path = tmp_path / "events"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        with stage([path], parse_deployment(DEFINITION + settings)) as staged:
            return [tuple(row[c] for c in columns) for batch in staged.batches() for row in batch.to_pylist()]

    return read


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-32"),
        gzip.compress(CLEAN.encode(), mtime=0),
        f"Sales, December\n\n{CLEAN},,\n\n",
        CLEAN.replace("sku,ts", " SKU , TS"),
        CLEAN.replace("sku", "item_id"),
        CLEAN.replace("\nb,", "\nsku,ts,order.price\nb,"),
        CLEAN.replace("\nb,2010-12-1 9:00,2", "\n\ufefforder.price,sku,ts\n2,b,2010-12-1 9:00"),
        CLEAN.replace("\n", ",\n").replace("price,", 'price,"a wrapped\nheading"'),
        "".join(json.dumps([event]) for event in NESTED),
        CLEAN.replace("1234.5", '"1,234.5"'),
        f"{CLEAN}\nTotal,,1236.5\n",
        f"{CLEAN},Grand Total:,1236.5",
        CLEAN.replace("2010-12-13", "13-12-2010").replace("2010-12-1 ", "1-12-2010 "),
        CLEAN.replace("2010-12-13", "13-Dec-10").replace("2010-12-1 ", "1st December 2010 at "),
        CLEAN.replace("2010-12-13", "13/12/2010").replace("2010-12-1 ", "1/12/2010 "),
        CLEAN.replace("2010-12-13", "12/13/10").replace("2010-12-1 ", "12/1/10 "),
        "sku;ts;order.price\ncafé;13.12.2010 8:26;1.234,5\nb;1.12.2010 9:00;2\n",
        "\n".join(map(json.dumps, NESTED)),
        "\n".join(json.dumps(event | {"order": json.dumps(event["order"])}) for event in NESTED),
        json.dumps(NESTED[0]) + "\n" + json.dumps(NESTED[1]).lower(),
        "\r".join(map(json.dumps, NESTED)),
        "\n".join(map(json.dumps, NESTED)) + ",",
        CLEAN.replace("1234.5", '"$1,234.5"').replace(",2\n", ",$ 2\n"),
        json.dumps(NESTED),
        json.dumps(NESTED, indent=2).encode("utf-16"),
        "".join(json.dumps(event, indent=2) for event in NESTED),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(read, content):
    assert read(content) == EXPECTED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("sku,ts\na,1/12/2010\n", "whether '1/12/2010' has the day or the month first.*date_order"),
        ("sku,ts\na,13/12/2010\nb,12/13/2010\n", "both '13/12/2010' and '12/13/2010'.*date_order"),
        ('sku,ts,order.price\na,1,"1,234"\n', "comma in '1,234' marks decimals or thousands.*decimal_mark"),
        ("sku;ts;order.price\na;1;1.234\n", "point in '1.234' marks decimals or thousands.*decimal_mark"),
        ("product,ts\na,1\n", "no column is named 'sku'. It has: product, ts"),
        ('{"sku": "a", "time": 1}\n', "no column is named 'ts'. It has: sku, time"),
        ('{}\n{"sku": "a", "order": {"n": 1}}', "no column is named 'ts'. It has: sku, order.n"),
        ('{"body": {"SKU": "a"}, "ts": 1}', "`columns: {item_id: body.SKU}`"),
        ("sku,ts,SKU\na,1,b\n", "two columns are named 'sku'"),
        ('sku,ts,order.price\na,1,1.250\nb,1,"1,5"\n', "point in '1.250' marks decimals or thousands"),
        ("sku;ts;order.price\na;1;4.99\nb;1;1.250\nc;1;1,000\n", "comma in '1,000' marks decimals"),
        ('[{"sku": "a", "ts": 1}, {"sku": oops}, {"sku": "b", "ts": 1}]', "element 2 is not valid JSON"),
        (CLEAN.encode("cp1252"), "line 2 is not UTF-8.*`encoding: windows-1252`"),
        ((CLEAN + "\ufffd,1,1\n" * 2000).encode("utf-8-sig") + b"\xa3,1,1", "line 2004 is not UTF-8"),
        (b'{"sku": "a", "ts": 1}\r\n{"sku": "\xe9", "ts": 1}', "line 2 is not UTF-8"),
        ("", "has no rows"),
        ("sku,ts\n", "has no rows"),
        (b"PK\x03\x04....", "cannot read the workbook"),
        ("sku,ts\na,20101213\n", "'20101213' look like dates.*`time_numbers: yyyymmdd`"),
        ("sku,ts\na,201012130826\nb,0\nc,201012130827\nd,201012130828\n", "'201012130826' look like dates"),
        ("sku;ts\na;40525,35\n", "'40525,35' look like dates.*`time_numbers: spreadsheet`"),
        ("sku,ts\na,01-12-2010\n", "has the day or the month first"),
        ("sku,ts\n9.78316E+12,1\n", r"rounded the ids in sku, such as '9.78316E\+12'"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "cannot read the file"),
        (b"PAR1 and then nothing", "cannot read the file"),
    ],
    ids=lambda value: repr(value)[:60],
)
def test_what_could_be_misread_is_refused_with_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_a_file_is_read_in_the_stated_encoding_unless_it_has_a_byte_order_mark(read):
    for encoding in ("cp1252", "utf-8-sig", "utf-16"):
        assert read(CLEAN.encode(encoding), "encoding: windows-1252") == EXPECTED
    assert read("ts,sku\n1,мёд".encode("cp1251"), "encoding: cp1251") == [("мёд", "1", "")]


def test_the_deployment_settles_what_a_file_leaves_open(read):
    content = 'sku,ts,order.price\na,1/12/2010,"1,234"\n'
    assert read(content, "date_order: day-first\ndecimal_mark: comma") == [("a", "2010-12-1", "1.234")]
    assert read(content, "date_order: month-first\ndecimal_mark: point") == [("a", "2010-1-12", "1234")]


@pytest.mark.parametrize(
    ("time", "expected"),
    [
        ("Jun 10, 2025, 2:00 PM", "2025-6-10 2:00 PM"),
        ("Tuesday, June 10, 2025", "2025-6-10"),
        ("Tue, 10 Jun 2025 12:00:00 +0200", "2025-6-10 12:00:00 +0200"),
        ("10/Jun/2025:12:00:00 +0000", "2025-6-10 12:00:00 +0000"),
        ("Tue Jun 10 12:00:00 UTC 2025", "2025-6-10 12:00:00 UTC"),
        ("Jun 10 12:00:00", "Jun 10 12:00:00"),
        ("10SEPT69", "1969-9-10"),
        ("10 Junk 2025", "10 Junk 2025"),
    ],
)
def test_other_spellings_of_a_time(read, time, expected):
    assert read(f"sku\tts\na\t{time}\n", columns=["ts"]) == [(expected,)]


def test_negative_amounts_are_read_and_a_second_currency_is_left_for_the_quarantine(read):
    prices = {
        "(1.234,5 €)": "-1234.5",
        "\u22122,5": "-2.5",
        "3-": "-3",
        "5,-": "5",
        "12,- €": "12",
        "-€4": "-4",
        "5 $": "5 $",
        "1€2": "1€2",
    }
    content = "sku;ts;order.price\n" + "".join(f"a;1;{price}\n" for price in prices)
    assert read(content, columns=["price"]) == [(price,) for price in prices.values()]


def test_an_item_called_total_is_kept(read):
    assert read("sku,ts\nTotal,2025-06-10\n", columns=["item_id"]) == [("Total",)]


def test_an_endless_line_is_refused(read):
    with pytest.raises(InputError, match="a line may be 64 MB"):
        read(gzip.compress(b"sku,ts\n" + b"a" * (67 << 20), 1))


def test_a_broken_row_keeps_its_line_and_its_text(read):
    content = 'sku,ts,order.price\n"two\nlines",1,2\na,1,2,3\nb,1'
    assert read(content, columns=("log_offset", "_raw", "_problem")) == [
        (2, '"two\nlines",1,2', None),
        (4, "a,1,2,3", "more cells than the header has"),
        (5, "b,1", "the last line is cut off"),
    ]


@pytest.mark.parametrize(
    ("content", "items"),
    [
        (
            'sku\tts\n"Weird Al" Y\t1\n"Heroes"_(album)\t1\n"a ""b"""\t1\n',
            ['"Weird Al" Y', '"Heroes"_(album)', 'a "b"'],
        ),
        ('sku\tts\n"Weird\t1\nb\t1\nvinyl 12"\t1\n', ['"Weird', "b", 'vinyl 12"']),
        ('sku,ts\n"cut,1\nb,1\n"c,d" ,1\n', [None, "b", "c,d"]),
        ('started\n{\n[1]\n{"sku": "a", "ts": 1}\n', [None, None, None, "a"]),
        ('[{"sku": "a", "ts": 1}, {"order": {"price": 1}, "sk', ["a", None]),
        ('{"sku": null, "item_id": "own", "ts": 1}', ["own"]),
    ],
)
def test_an_odd_line_costs_only_itself(read, content, items):
    assert read(content, columns=["item_id"]) == [(item,) for item in items]


def test_json_numbers_keep_their_digits(read):
    assert read('{"sku": 1.50, "ts": 1, "order": {"price": 1234567890123.456789}}') == [
        ("1.50", "1", "1234567890123.456789")
    ]


def test_an_array_longer_than_one_read_loses_no_element(read):
    assert len(read(json.dumps([{"sku": f"item {n}", "ts": n} for n in range(60_000)]))) == 60_000


def test_parquet_types_become_exact_text(read, tmp_path):
    columns = {
        "sku": [17850.0, float("nan")],
        "ts": [datetime(2025, 1, 1, tzinfo=UTC)] * 2,
        "order": [{"price": Decimal("0.10")}, None],
    }
    pq.write_table(pa.table(columns), tmp_path / "table")
    time = "2025-01-01 00:00:00.000000Z"
    assert read((tmp_path / "table").read_bytes()) == [("17850", time, "0.10"), (None, time, None)]


def test_generated_ids_follow_the_content_and_sort_in_row_order(read):
    content = "sku,ts\n" + "a,1\n" * 12
    ids = read(content, columns=["_fallback_id"])
    assert ids == sorted(set(ids)) == read(gzip.compress(content.encode()), columns=["_fallback_id"])
    assert set(ids).isdisjoint(read(content + "b,2\n", columns=["_fallback_id"]))


def test_a_folder_gives_its_data_files_only(tmp_path, capsys):
    (tmp_path / "day=1").mkdir()
    for name, text in {"day=1/a.csv": CLEAN, "_SUCCESS": "x", ".DS_Store": "x", "a.xlsx": "x"}.items():
        (tmp_path / name).write_text(text)
    with stage([tmp_path], parse_deployment(DEFINITION)) as staged:
        assert staged.rows == 2
    assert "passed over 1 file of other kinds" in capsys.readouterr().err


def test_files_that_are_read_together_share_one_currency(tmp_path):
    for name, price in {"a.csv": "$5", "b.csv": "¥500"}.items():
        (tmp_path / name).write_text(f"sku,ts,order.price\na,1,{price}\n")
    with stage([tmp_path], parse_deployment(DEFINITION)) as staged:
        assert [price for batch in staged.batches() for price in batch["price"].to_pylist()] == ["5", "¥500"]


def test_messages_are_keyed_by_item_and_json_with_an_id_goes_unchanged(tmp_path):
    whole = '{"event_id": "e", "sku": "a", "ts": 1, "other": true}'
    (tmp_path / "f.jsonl").write_text(f'{whole}\n{{"sku": " b", "ts": 2}}\n{{broken\n')
    deployment = parse_deployment(DEFINITION)
    with stage([tmp_path / "f.jsonl"], deployment) as staged:
        first, (key, text), last = staged_messages(staged, deployment)
    assert (first, key, last) == (("a", whole), "b", (None, "{broken"))
    assert json.loads(text)["event_id"].endswith(":000000000002")
