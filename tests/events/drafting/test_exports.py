"""Drafts a deployment for each kind of export, and reads the export with it."""

import json
import time

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

from hitparade.config.loader import parse_deployment
from hitparade.core.errors import InputError
from hitparade.events.clean import clean
from hitparade.events.drafting.draft import draft
from hitparade.events.files.staging import stage

GOODS = ["Lamp", "Rug", "Vase"]
SONGS = [("Adele", "25", "Hello"), ("Lionel Richie", "Gold", "Hello"), ("Blur", "13", "Tender")]


def table(header, row, count=12, footer=""):
    return "".join(f"{line}\n" for line in [*([header] if header else []), *map(row, range(count))]) + footer


def lines(record, count=12):
    return table("", lambda n: json.dumps(record(n)), count)


def at(n):
    return f"2025-06-{n + 10}T10:00:00Z"


def shopify_line(n):
    order = (
        f"a{n}@b.co,paid,{at(n) if n % 4 else ''},{50 + n}.00,Ann Lee,{'NO' if n % 4 else 'SE'},{8800 + n}"
    )
    return f"#{1001 + n // 2},{',' * 6 if n % 2 else order},{at(n // 2)},{n % 2 + 1},{GOODS[n % 3]},12.00,"


def order(n):
    items = [{"id": n * 2 + k, "title": GOODS[k], "quantity": 2, "price": "9.50"} for k in range(2)]
    taxes = [{"title": "VAT", "price": "1.00"}]
    top = {
        "id": 500 + n,
        "name": f"#{n}",
        "updated_at": at(n + 1),
        "created_at": at(n),
        "total_price": "38.00",
    }
    return top | {"customer": {"id": n % 3, "first_name": "Ann"}, "tax_lines": taxes, "line_items": items}


def spotify_play(n):
    artist, _, track = (None, None, None) if n == 5 else SONGS[n % 3]
    names = {"master_metadata_track_name": track, "master_metadata_album_artist_name": artist}
    return {"ts": at(n), "ms_played": 20_000 + n, **names, "episode_name": None if track else "News"}


def github_event(n):
    payload = {f"part{n % 6}": {f"key{k}": k for k in range(60)}, "commits": [{"sha": "a"}]}
    actors = {"actor": {"id": n % 5, "login": "ann"}, "repo": {"id": n % 3, "name": f"org/{GOODS[n % 3]}"}}
    return {"id": str(900 + n), "type": f"Kind{n % 2}", **actors, "payload": payload, "created_at": at(n)}


def change(n):
    row = {"id": n, "product_id": 100 + n % 3, "quantity": 1, "order_date": 20_200 + n}
    sides = (
        {"before": row, "after": None, "op": "d"} if n == 11 else {"before": None, "after": row, "op": "c"}
    )
    return {
        "payload": sides | {"source": {"name": "db", "ts_ms": 1_750_000_000_000}, "ts_ms": 1_750_000_000_000}
    }


def post(n):
    tags = {"tags": ["pop", GOODS[n % 3]]} if n % 6 else {}
    return {"id": n, "title": f"Post {n}", "created_at": at(n), "likes": n, **tags}


# Each export has its text, its number of events, and texts that the draft has or, after a "!", lacks.
EXPORTS = {
    "shopify": (
        table(
            "Name,Email,Financial Status,Fulfilled at,Total,Billing Name,Shipping Country,Id,Created at,"
            "Lineitem quantity,Lineitem name,Lineitem price,Lineitem sku",
            shopify_line,
        ),
        12,
        "item_id: Lineitem name|ts: Created at|unique: [order, item_id]|!`total`"
        "|fill_down: {within: order, fields: [financial_status, shipping_country, id]}"
        '|revenue: {sum: "`lineitem_quantity` * `lineitem_price`"',
    ),
    "shopify json": (
        json.dumps({"orders": [order(n) for n in range(6)]}, indent=1),
        12,
        "each: line_items|item_id: line_items.title|ts: created_at|event_id: id|`quantity` * `price`"
        "|!`total_price`",
    ),
    "stripe": (
        table(
            "id,Created date (UTC),Amount,Currency,Card Name,Customer Email,Description,Fee",
            lambda n: (
                f'ch_{n},{at(n)},"1,2{n:02}.50",{"eur" if n % 2 else "usd"},Ann,a@b.co,{GOODS[n % 3]},1'
            ),
        ),
        12,
        'item_id: Description|event_id: id|amount: decimal|{sum: "`amount`", by: [currency], rollup: []}',
    ),
    "square": (
        table(
            "Date,Time,Time Zone,Category,Item,Qty,Net Sales,Transaction ID,Customer Name",
            lambda n: (
                f"06/0{n % 9 + 1}/2025,9:{n + 10}:00,Pacific Time (US & Canada),Food,{GOODS[n // 4]},1,"
                f"{'($5.00)' if n == 3 else '$4.50'},t{n // 2},Ann"
            ),
        ),
        12,
        "item_id: Item|ts: [Date, Time]|timezone: America/Los_Angeles|date_order: month-first  # or day-first"
        "|net_sales: decimal|!unique:|!event_id:",
    ),
    "amazon": (
        table(
            '"Includes Amazon Marketplace transactions"\n"All amounts in GBP, unless specified"\n'
            "date/time,settlement id,type,order id,sku,description,quantity,product sales",
            lambda n: (
                f'"Jun {n + 1}, 2025 1:00:00 AM BST",7,'
                + (f"Order,11-{n},S{n % 3},{GOODS[n % 3]},1,9.99" if n else "Transfer,,,To bank,,0")
            ),
        ),
        12,
        'item_id: description|ts: "date/time"|timezone: Europe/London|by_product_sales',
    ),
    "app store": (
        table(
            "Start Date\tEnd Date\tVendor Identifier\tQuantity\tExtended Partner Share",
            lambda n: f"02/23/2025\t03/29/2025\t{GOODS[n % 2]}\t{n + 1}\t3.50",
            3,
            "Total_Rows\t3\nTotal_Amount\t10.50\nTotal_Units\t6\n",
        ),
        3,
        "from 3 rows|item_id: Vendor Identifier|ts: Start Date|quantity: integer",
    ),
    "spotify": (
        json.dumps([spotify_play(n) for n in range(12)]),
        12,
        "item_id: [master_metadata_album_artist_name, master_metadata_track_name, episode_name]",
    ),
    "last.fm": (
        table("", lambda n: f"{','.join(SONGS[n % 3])},{n + 10} Jun 2025 10:00"),
        12,
        "header: [artist, album, track, time]|item_id: [artist, track]",
    ),
    "no header": (
        table("", lambda n: f"{at(n)},{700 + n},{GOODS[n % 3]}"),
        12,
        "header: [column_1, column_2, column_3]|item_id: column_3|ts: column_1",
    ),
    "github": (lines(github_event), 12, "item_id: repo.name|event_id: id|user_id: actor.id|by: [type]|!key1"),
    "woocommerce": (
        table(
            "Order Number;Order Date;Order Total Amount;First Name (Billing);Item Name;Quantity;Item Cost",
            lambda n: f"{n // 2};{n // 2 + 13}.06.2025;1.2{n // 2}0,00;Ann;{GOODS[n % 3]};2;2,50",
        ),
        12,
        "item_id: Item Name|decimal_mark: comma|`quantity` * `item_cost`|!`order_total_amount`",
    ),
    "online retail": (
        table(
            "InvoiceNo,StockCode,Description,Quantity,InvoiceDate,UnitPrice,CustomerID,Country",
            lambda n: (
                f"{'C' * (n == 11)}{536365 + n // 3},8512{n % 3},{GOODS[n % 3] * (n != 4)},6,"
                "12/13/2010 8:26,2.55,17850,France"
            ),
        ),
        12,
        "item_id: StockCode|order: string|user_id: CustomerID|`quantity` * `unit_price`",
    ),
    "scores": (
        table(
            "play_id,player,level,score,played_at",
            lambda n: f"p{n},{'abc'[n % 3]},l{n % 2},{n + 1}00,{at(n)}",
        ),
        12,
        'event_id: play_id|item_id: player|best: {max: "`my_score`"|!sum: "',
    ),
    "laps": (
        table("driver,track,lap,time_ms,date", lambda n: f"{'abc'[n % 3]},t{n % 2},{n},{45_000 + n},{at(n)}"),
        12,
        'item_id: driver|fastest: {min: "`time_ms`", by: [track]}',
    ),
    "ratings": (
        table("userId,movieId,rating,timestamp", lambda n: f"{n},{n % 3},3.5,{964_982_703 + n}"),
        12,
        'item_id: movieId|user_id: userId|rated: {mean: "`rating`"}|!event_id:',
    ),
    "posts": (lines(post), 20, "each: tags|item_id: tags|event_id: id|by_likes"),
    "genres": (lines(lambda n: {"song": GOODS[n % 3], "at": at(n), "genres": ["a", "b"]}), 12, "!each:"),
    "debezium": (
        lines(change),
        11,
        "item_id: payload.after.product_id|ts: payload.after.order_date|time_numbers: epoch_days"
        "|event_id: payload.after.id",
    ),
    "a time on the first line": (
        table("order,date,sku", lambda n: f"{n // 2},{'' if n % 2 else at(n)},{GOODS[n % 3]}"),
        12,
        "fill_down: {within: order, fields: [ts]}",
    ),
    "a late word among numbers": (
        table("date,sku,size,gift", lambda n: f"{at(0)},a,{n},no", 60_000, f"{at(0)},b,XL,maybe\n"),
        60_001,
        "size: string|gift: label",
    ),
    "an event_id that is none": (
        table("event_id,ts,item_id", lambda n: f"{n // 2},{at(n)},{GOODS[n % 3]}"),
        12,
        "event_id: no such column",
    ),
    "lap times as text": (
        table("Driver,Lap Time,Date", lambda n: f"{'abc'[n % 3]},1:2{n % 9}.345,2025-06-01"),
        12,
        "ts: Date|fastest: {min: \"60 * cast(split_part(`lap_time`, ':', 1)",
    ),
    "titles": (
        table("artist,title,played_at", lambda n: f"{SONGS[n % 3][0]},{SONGS[n % 3][2]},{at(n)}"),
        12,
        "item_id: [artist, title]",
    ),
    "two lists of events": (
        json.dumps({key: [{"sku": "a", "at": at(n)} for n in range(len(key))] for key in ("back", "sales")}),
        5,
        "each: sales|item_id: sales.sku",
    ),
    "a wrapper with a name": (
        json.dumps({"name": "June", "rows": [{"name": GOODS[n % 3], "at": at(n)} for n in range(12)]}),
        12,
        "each: rows|item_id: rows.name",
    ),
    "one order": (json.dumps(order(1) | {"fulfillments": [{"created_at": at(1)}]}), 2, "each: line_items"),
    "an unclear comma": (
        table("date;sku;amount", lambda n: f"{at(n)};a;1,234"),
        12,
        "decimal_mark: comma  # or point",
    ),
}


def events_of(path, text):
    deployment = parse_deployment(text)
    with stage([path], deployment) as staged:
        batches = [clean(batch, deployment, time.time_ns() // 1000) for batch in staged.batches()]
    events = pa.Table.from_batches(batches)
    assert events["_reason"].drop_null().to_pylist() == []
    assert len(events["event_id"].unique()) == len(events)
    return events


@pytest.mark.parametrize("kind", EXPORTS)
def test_a_draft_reads_every_row_and_charts_what_a_person_would(tmp_path, kind):
    content, count, choices = EXPORTS[kind]
    (path := tmp_path / "export").write_text(content)
    text = draft(str(path))
    for choice in choices.split("|"):
        assert (choice.removeprefix("!") in text) != choice.startswith("!"), f"{choice} in:\n{text}"
    assert len(events_of(path, text)) == count


def test_parquet_has_lists_and_partitions(tmp_path):
    for n, country in enumerate(["de", "us"]):
        (folder := tmp_path / f"country={country}").mkdir()
        pq.write_table(pa.Table.from_pylist([order(n), order(n + 2)]), folder / "part.parquet")
    text = draft(str(tmp_path))
    assert "by: [country]" in text
    assert events_of(tmp_path, text)["item_id"].to_pylist() == ["Lamp", "Rug"] * 4


def test_stated_columns_win_and_are_joined(offline):
    path = offline.file(table("Day,Hour,Paid,Shop,Item", lambda n: f"2025-06-01,10:0{n},{at(n)},a,b", 3))
    text = offline.run("init", path, "--item", "shop", "--item", "Item", "--time", "Paid").out
    assert yaml.safe_load(text)["columns"] == {"item_id": ["Shop", "Item"], "ts": "Paid"}


@pytest.mark.parametrize(
    ("options", "problem"),
    [({"item": ["Titel"]}, "did you mean 'title'"), ({"time": ["title"]}, "title holds no times")],
)
def test_a_wrong_column_is_refused(tmp_path, options, problem):
    (path := tmp_path / "posts").write_text(lines(post))
    with pytest.raises(InputError, match=problem):
        draft(str(path), **options)


@pytest.mark.parametrize("name", ["x\nreview: y", "a: [b, #c", "null", "*x\u2028y: 1", "\x1b[2J😀"])
def test_a_name_stays_text(tmp_path, name):
    (path := tmp_path / "odd").write_text(table(f'date,sku,"{name}"', lambda n: f"{at(n)},a,{GOODS[n % 3]}"))
    for text in (draft(str(path)), draft(str(path), item=[name])):
        assert all(line.isprintable() for line in text.split("\n"))
        assert name in [field.source for field in parse_deployment(text).fields.values()]
        assert len(events_of(path, text)) == 12
