import json
import re
from pathlib import Path

import pytest
from deltalake import DeltaTable

from hitparade.lake.log import EventLog
from hitparade.schemas.tables import TABLES
from support.site import NOON, SHOP, sale


def test_the_log_keeps_every_delivery_and_the_quarantine_every_reject(site):
    content = f"event_id,item_id,amount,ts\ne,a,1,{NOON}\ne,a,1,{NOON}\nf,a,lots,{NOON}\n"
    assert "1  amount is not a number" in site.load(content).err
    events = DeltaTable(site.lake.path("events")).to_pandas(engine="datafusion")
    assert sorted(zip(events.event_id, events.log_position, events.log_offset, strict=True)) == [
        ("e", 1, 2),
        ("e", 1, 3),
    ]
    assert [(row["raw"], row["log_offset"]) for row in site.rows("quarantine")] == [(f"f,a,lots,{NOON}", 4)]


def test_rejects_of_an_append_that_died_are_not_kept_twice(site, monkeypatch):
    events = [sale("e", "a", 1), sale("f", "a", "lots")]
    with monkeypatch.context() as patch:
        patch.setattr(EventLog, "_commit", lambda *_: 1 / 0)
        assert site.attempt("load", site.file(events)).status == 1
    site.load(events)
    assert (len(site.rows("events")), len(site.rows("quarantine"))) == (1, 1)


@pytest.mark.slow
def test_the_head_outlives_compaction_and_the_notes_in_old_commits(site, spark):
    site.send([sale(1, "a", 1), sale(2, "b", "lots")])
    site.stream(NOON)
    site.load([sale(3, "a", 1)])
    head = EventLog(spark, site.lake).head()
    DeltaTable(site.lake.path("events")).optimize.compact()
    assert EventLog(spark, site.lake).head() == head
    table = DeltaTable(site.lake.path("events"))
    table.alter.set_table_properties(
        {"delta.logRetentionDuration": "interval 0 seconds"}, raise_if_not_exists=False
    )
    table.create_checkpoint()
    table.cleanup_metadata()
    assert site.lake.last_note("events") is None
    rebuilt = EventLog(spark, site.lake).head()
    assert (rebuilt.position, rebuilt.offsets, sum(head.offsets.values())) == (
        2,
        {k: v for k, v in head.offsets.items() if v},
        2,
    )


@pytest.mark.slow
def test_a_field_can_be_added_but_not_retyped(site):
    site.load([sale(1, "a", 1)])
    site.define(SHOP.replace("shop: label", "shop: label, size: label").replace("[shop]", "[size]"))
    site.hourly(NOON)
    site.load([sale(2, "a", 2, size="XL")])
    site.hourly(NOON)
    assert (site.scores(), site.published()["sales", "all", "xl"]) == ({"a": 3}, [("a", 2)])
    for fields, held in [
        ("amount: integer", "'amount' as decimal"),
        ("amount: decimal, size: string", "'size' as label"),
    ]:
        site.define(SHOP.replace("amount: decimal", fields))
        status, _, message = site.attempt("batch", "hourly")
        assert (status, held in message) == (2, True)


def test_a_first_load_with_the_wrong_type_can_be_corrected(site):
    site.define(SHOP.replace("amount: decimal", "amount: integer"))
    assert site.attempt("load", site.file([sale(1, "a", "4.99")])).status == 2
    site.define(SHOP)
    site.load([sale(1, "a", "4.99")])
    assert [str(row["amount"]) for row in site.rows("events")] == ["4.990000"]


@pytest.mark.slow
def test_every_table_keeps_its_format_version_through_writes(site):
    site.define(SHOP.replace("top: 3", "limits: [{per: [item_id], every: 1h}]") + "retention: {events: 1d}")
    site.load([sale(1, "a", 1), sale(1, "a", 1), sale(2, "a", "lots"), sale(4, "a", 1)])
    for shop in ("us", "de"):
        site.run("catalog", "load", site.file(f"item_id,name,shop\na,Kettle,{shop}\n"))
    site.run("moderate", "hide", "b", "--why", "recalled")
    site.hourly(NOON)
    site.load([sale(3, "a", 1, NOON - 9 * 86400)])
    site.nightly(NOON)
    written_by_other_tests = {
        "file_rows",
        "id_hashes",
        "landed",
        "withdrawals",
        "withheld",
        "news",
        "news_state",
    }
    for table in TABLES.keys() - written_by_other_tests:
        opened = DeltaTable(site.lake.path(table))
        assert (opened.metadata().configuration["hitparade.format"], opened.version() > 0) == ("1", True), (
            table
        )


@pytest.mark.parametrize("table", ["events", "snapshots"])
def test_a_table_of_a_newer_format_is_refused(offline, table):
    (commit,) = Path(offline.lake.path(table), "_delta_log").glob("*.json")
    commit.write_text(re.sub(r'"hitparade.format":"1"', '"hitparade.format":"2"', commit.read_text()))
    status, _, message = offline.attempt("batch", "hourly")
    assert (status, "has format version 2, and this release reads up to 1" in message) == (1, True)
    assert json.loads(offline.run("status", "--format", "json").out)["tables"][table].endswith(table)
