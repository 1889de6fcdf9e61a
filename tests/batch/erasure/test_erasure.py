"""After an erasure no file of the lake holds the id, and nothing brings the events back."""

import base64
import json

import pytest

from hitparade.batch.erasure import erase as steps
from hitparade.client import Client
from support.site import NOON, SHOP, iso, sale
from support.ticks import ticking
from support.topics import produce
from support.traces import traces

pytestmark = pytest.mark.release

PERSON = "zoë.q"
IN_BASE64 = base64.b64encode(b'\xff{"user').decode()
DAY = 86_400


def test_a_user_leaves_every_table_and_version_and_no_replay_brings_them_back(site, spark, monkeypatch):
    limited = "  votes: {sum: 1, windows: [all], limits: [{per: [item_id], every: 1h, events: 1}]}\n"
    site.define(SHOP + limited)
    theirs = [sale(1, "a", 5, user_id=PERSON), sale(2, "b", 7, NOON - 90, user_id=PERSON)]
    rejects = [sale(3, "a", "lots", user_id=PERSON), f'{{"user_id": "{PERSON}", "amo'.encode()]
    rejects.append(b'\xff{"user_id": "' + PERSON.encode() + b'"}')
    others = [sale(4, "b", 1, user_id="other"), sale(5, "a", "lots", user_id="other", shop="x")]
    copy = sale(1, "a", 5, NOON - 30)
    produce(site, *theirs, *rejects, *others, copy)
    site.stream(NOON)
    rows = f"item_id,ts,amount,user_id\nc,{NOON - 9},2,{PERSON}\nc,never,2,{PERSON}\nc,1,2,{PERSON},extra\n"
    site.load(rows)
    site.run("moderate", "void", "--user", PERSON, "--why", f"{PERSON} cheats")
    site.run("moderate", "unvoid", "--user", PERSON, "--why", "no")
    site.nightly(NOON, "--only", "audit")
    assert traces(site, PERSON, IN_BASE64) == {"events", "quarantine", "moderation"}

    with ticking(site, spark) as (_, tick):
        tick(NOON + 1)
        assert site.scores() == {"b": 8, "a": 5, "c": 2}
        with monkeypatch.context() as dying:
            dying.setattr(steps, "erase_rejects", lambda *_: 1 / 0)
            stopped = site.attempt("erase", "--user", PERSON, "--as-of", iso(NOON + 2))
        assert ("ZeroDivisionError" in stopped.err, site.scores()) == (True, {"b": 1}), stopped.err
        assert (
            "Erased 0 events and 5 rejects"
            in site.run("erase", "--user", PERSON, "--as-of", iso(NOON + 3)).err
        )
        assert traces(site, PERSON, IN_BASE64) == set()
        tick(NOON + 4)
    assert (site.scores(), site.scores(chart="votes")) == ({"b": 1}, {"b": 1})
    assert {(row["chart"], row["item_id"], row["total"]) for row in site.rows("totals")} == {
        ("sales", "b", 1),
        ("votes", "b", 1),
    }

    produce(site, *theirs, *rejects, copy, sale(6, "d", 3, user_id="other"))
    site.load(rows)
    site.stream(NOON + 5)
    site.nightly(NOON + 6, "--only", "audit")
    assert (traces(site, PERSON, IN_BASE64), site.scores(), site.reconciled("repaired_items")) == (
        set(),
        {"d": 3, "b": 1},
        (0,),
    )
    assert sorted(row["event_id"] for row in site.rows("events")) == ["4", "6"]
    assert [json.loads(row["raw"])["event_id"] for row in site.rows("quarantine")] == [5]


def test_a_player_also_leaves_past_snapshots_the_catalog_and_the_sealed_totals(site):
    site.define(
        "fields: {amount: integer}\nwindows: {all: {all_time: true}}\nretention: {events: 2d}\n"
        "charts: {sales: {max: amount, every_item: true}}"
    )
    old = NOON - 9 * DAY
    site.load([sale(1, PERSON, 9, old), sale(2, "b", 5, old), sale(3, "c", 1)])
    site.run("catalog", "load", site.file(f"item_id,name\n{PERSON},{PERSON}\nb,Bea\n"))
    site.nightly(NOON)
    assert (len(site.rows("events")), site.scores()) == (1, {PERSON: 9, "b": 5, "c": 1})
    site.run("erase", "--item", PERSON, "--as-of", iso(NOON + 1))
    assert (traces(site, PERSON, IN_BASE64), site.snapshot(NOON, "rank", "item_id")) == (
        set(),
        [(2, "b"), (3, "c")],
    )
    site.load([sale(4, PERSON, 9), sale(5, "c", 6)])
    site.hourly(NOON + 2)
    assert [(e["item_id"], e.get("name")) for e in site.top("sales", "all")["top"]] == [
        ("c", None),
        ("b", "Bea"),
    ]
    with Client(site.name, site.home.redis_url) as client:
        assert client.rank("sales", "all", PERSON) is None
