"""`hitparade check` accounts for every row of a sample, and leaves no trace."""

import json
from contextlib import closing

import pytest
from kafka import KafkaAdminClient

from hitparade.config.loader import load_deployment
from hitparade.events.files.names import nearest_name
from hitparade.ingest.samples import shares
from support.avro import encode, record
from support.site import NOON, SHOP

CHARTS = """
fields: {shop: label, city: label, amount: decimal, n: integer, coupon: string}
columns: {coupon: promo.code}
windows: {all: {all_time: true}}
charts:
  each: {where: "type = 'sale'", sum: amount / n, by: [shop, city], rollup: [city]}
  odd: {where: 10 / n > 4, sum: 1}
  coupons: {where: coupon IS NOT NULL, sum: 1}
"""
ROWS = f"""\
event_id,item_id,ts,type,shop,city,amount,n,Promo_Code,user_id
counts,a,{NOON},sale,x,rome,4,2,c,
counts,a,{NOON},sale,x,rome,4,2,c,
no city,a,{NOON},sale,x,,4,2,c,
view,a,{NOON},view,x,rome,4,2,c,
no type,a,{NOON},,x,rome,4,5,c,
no amount,a,{NOON},sale,x,rome,,2,c,
zero,a,{NOON},sale,x,rome,4,0,c,
no shop,a,{NOON},sale,,rome,4,2,c,
all shops,a,{NOON},sale,ALL,rome,4,2,c,
bad,a,soon,sale,x,rome,4,2,c,
"""


def test_every_row_of_a_file_is_accounted_for_with_no_server_and_no_state(offline, spark):
    offline.define(CHARTS)
    path = offline.file(ROWS)
    found = json.loads(offline.run("check", path, "--format", "json").out)
    assert [found[key] for key in ("read", "events", "duplicates", "rejected")] == [10, 8, 1, 1]
    example = {"source": f"file:{path}", "offset": 11, "raw": ROWS.splitlines()[-1]}
    assert found["rejects"] == [{"reason": "ts is not a time", "count": 1, "examples": [example]}]
    assert [tuple(absent.values()) for absent in found["absent_fields"]] == [
        ("user_id", "user_id", True, None, []),
        ("coupon", "promo.code", False, "Promo_Code", ["coupons"]),
    ]
    each, odd, coupons = found["charts"]
    assert (each["counted"], each["only_under_all"], odd["counted"], coupons["counted"]) == (
        2,
        {"city": 1},
        6,
        0,
    )
    assert [(why["reason"], why["detail"], why["count"]) for why in each["left_out"] + odd["left_out"]] == [
        ("missing dimension", "shop", 2),
        ("where false", "type = 'sale'", 2),
        ("failed expression", "amount / n", 1),
        ("null value", "amount / n", 1),
        ("failed expression", "10 / n > 4", 1),
        ("where false", "10 / n > 4", 1),
    ]
    assert json.loads(odd["left_out"][1]["example"]) == {"item_id": "a", "n": 5}
    assert not offline.home.folder.exists()


def test_a_sample_takes_from_each_file_and_fails_if_nothing_counts(offline, spark):
    first = offline.file([{"item_id": "a", "ts": NOON, "data": {"amount": 1}}] * 50)
    second = offline.file(f"item_id,ts\na,\x1b[2J\nb,{NOON}\nc,never\n")
    status, out, error = offline.attempt("check", first, second, "--sample", 4)
    assert (status, error.splitlines()[-1]) == (2, "error: no event of the sample counts on any chart")
    assert out.startswith("4 read: 3 events, 0 duplicates, 1 rejected\n")
    assert f"{second}:2  a,\\x1b[2J" in out
    assert "amount: nothing is named 'amount'; the nearest name is 'data.amount'; used by sales" in out
    assert "3  null value: amount" in out


def test_the_latest_messages_of_a_topic_are_checked_and_kafka_is_left_as_it_was(site, monkeypatch, tmp_path):
    schema = record("Sale", item_id="string", ts="long", amount="int", store=record("Store", shop="string"))
    site.file(json.dumps(schema), "sale.avsc")
    site.define(SHOP + "kafka: {format: avro, schema: sale.avsc, partitions: 1}")
    monkeypatch.setenv("HITPARADE_KAFKA", site.home.kafka)
    monkeypatch.setenv("HITPARADE_HOME", str(tmp_path / "unused"))
    status, _, error = site.attempt("check")
    assert (status, "unknown topic" in error, f"{site.name}.events" in site.broker.topics()) == (
        2,
        True,
        False,
    )
    site.broker.ensure_topics()
    assert "there is no message" in site.attempt("check").err
    good = encode(schema, {"item_id": "a", "ts": NOON, "amount": 1, "store": {"shop": "x"}})
    with site.broker.producer() as send:
        send((None, message) for message in [b"old", b"old", good, good, good[:-1]])
    found = json.loads(site.run("check", "--sample", 3, "--format", "json").out)
    assert (found["read"], found["charts"][0]["counted"], found["rejects"][0]["examples"][0]["offset"]) == (
        3,
        2,
        4,
    )
    assert {absent["field"]: absent["nearest"] for absent in found["absent_fields"]}["shop"] == "store.shop"
    with closing(KafkaAdminClient(bootstrap_servers=site.home.kafka)) as admin:
        assert admin.list_groups() == []
    assert not (tmp_path / "unused").exists()


def test_what_a_small_source_cannot_give_comes_from_the_others():
    assert shares({"a": 100, "b": 1, "c": 0, "d": 100}, 10) == {"a": 4, "b": 1, "c": 0, "d": 5}


@pytest.mark.parametrize(
    ("field", "nearest"),
    [("item_id", "payload.appId"), ("ts", "event_time"), ("country", "geo.country_code"), ("user_id", None)],
)
def test_the_nearest_name_may_be_nested_or_spelled_otherwise(field, nearest):
    names = ["order_id", "payload.appId", "event_time", "geo.country_code", "category", "event_id", "status"]
    appstore = load_deployment("appstore")
    assert nearest_name(appstore.fields[field], names, appstore) == nearest
