"""After an erasure the id is nowhere, nothing brings it back, and everyone else counts as before."""

import hashlib
import json
import time

import pytest

from hitparade.batch.erasure import erase as steps
from hitparade.client import Client
from hitparade.serving.board import Stamp
from hitparade.serving.board_version import BoardVersion
from support.site import NOON, iso, sale
from support.topics import produce, read_topic
from support.traces import traces

PERSON = "zoë.q"
STAND_IN = "erased-" + hashlib.sha256(PERSON.encode()).hexdigest()[:15]

FEED = """
fields: {author: string, amount: integer}
people: [author]
unique: [user_id, author, item_id]
windows: {all: {all_time: true}}
kafka: {partitions: 1}
charts:
  sales:
    where: user_id != author
    sum: amount
    by: [author, user_id]
    limits: [{per: [user_id, author], every: 1h, events: 2}]
"""


def like(user, item, author, amount, ts=NOON - 60):
    return {"user_id": user, "item_id": item, "author": author, "amount": amount, "ts": ts}


def board(site, *place):
    return {entry["item_id"]: entry["score"] for entry in site.top("sales", "all", *place)["top"]}


@pytest.mark.slow
def test_a_banned_author_leaves_and_stays_out_while_their_readers_keep_counting(site):
    site.define(FEED)
    liked = like("bob", "p1", PERSON, 1)
    voided = like("cy", "p1", PERSON, 2)
    theirs = [like(PERSON, "p9", "bob", 4), like(PERSON, "p1", PERSON, 8)]
    site.load([liked, voided, *theirs, like("bob", "p2", None, 16), like("dee", "p2", PERSON, "lots")])
    site.run("catalog", "load", site.file(f"item_id,author\np2,{PERSON}\n"))
    site.run("moderate", "void", "--event", f"cy:{PERSON}:p1", "--why", f"paid by {PERSON}.")
    site.hourly(NOON)
    assert board(site) == {"p2": 16, "p9": 4, "p1": 1}
    site.run("moderate", "void", "--user", PERSON, "--why", "spam")

    site.run("erase", "--user", PERSON, "--as-of", iso(NOON + 1))
    assert traces(site, PERSON) == set()
    assert board(site) == board(site, f"author={STAND_IN}") == {"p2": 16, "p1": 1}

    # The copy still counts once, the void and the limit still hold, and the person's own are dropped.
    today = int(time.time())
    news = [liked, voided, like("bob", "p3", PERSON, 32, NOON - 30), like("dee", "p4", None, 64)]
    rejects = [
        like(PERSON, "p1", "bob", "lots"),
        like("bob", "p1", PERSON, "lots"),
        like("eve", "p1", "x", "?"),
    ]
    produce(site, *news, *theirs, like(PERSON, "p5", "bob", 128, today + 299), *rejects)
    site.run("catalog", "load", site.file(f"item_id,author\np4,{PERSON}\n"))
    site.run("moderate", "void", "--user", PERSON, "--why", f"{PERSON} is back")
    site.stream(NOON + 2)
    site.hourly(NOON + 3)
    assert board(site, f"author={STAND_IN}") == {"p4": 64, "p2": 16, "p1": 1}
    letters = read_topic(site.home.kafka, site.deployment.kafka.dead_letters)
    assert [json.loads(letter.value)["user_id"] for letter in letters] == ["eve"]
    assert "stored again" in site.run("moderate", "unvoid", "--user", PERSON, "--why", "appeal").err
    assert traces(site, PERSON) == set()

    site.load([*theirs, like(PERSON, "p6", "bob", 256, int(time.time()) + 1)])
    assert [row["item_id"] for row in site.rows("events") if row["user_id"] == PERSON] == ["p6"]


@pytest.mark.release
def test_a_hidden_player_is_erased_past_a_blocked_gate_and_status_tells_a_stopped_erasure(site, monkeypatch):
    site.define(
        "fields: {amount: integer}\nwindows: {all: {all_time: true}}\n"
        "charts: {sales: {sum: amount, every_item: true}}\ngates: {min_runs: 0, min_events: 3}"
    )
    site.load([sale(1, PERSON, 9), sale(2, "b", 5)])
    site.hourly(NOON)
    # These lie beyond every run, since the rejects block it. The copy lost to the person's event.
    rejects = [sale(n, "b", "lots") for n in range(10, 20)]
    site.load([sale(3, PERSON, 1), sale(3, "c", 7, NOON - 30), sale(4, "d", 2), *rejects])
    site.run("rebuild", "--as-of", iso(NOON + 5))
    site.run("moderate", "hide", PERSON, "--why", "cheats")
    paged = BoardVersion(Stamp("1", "live", 0, 0, 0), json.dumps([[1, PERSON, "9"]]))
    site.redis.set(f"{site.name}:pinned:{{sales:all}}:tag", paged.packed())

    with monkeypatch.context() as dying:
        dying.setattr(steps, "run_in_turn", lambda *_, **__: 1 / 0)
        assert site.attempt("erase", "--item", PERSON, "--as-of", iso(NOON + 6)).status == 1
    checked = site.attempt("status", "--check")
    assert (checked.status != 0, "hitparade erase --resume" in checked.out + checked.err) == (True, True)
    assert "unfinished" in site.attempt("moderate", "restore", PERSON, "--why", "too early").err

    resumed = site.run("erase", "--resume", "--as-of", iso(NOON + 7)).err
    assert ("gate blocked" in resumed, "Erased 3 events" in resumed) == (True, True), resumed
    assert (traces(site, PERSON), site.scores()) == (set(), {"b": 5, "d": 2})
    assert sorted(row["event_id"] for row in site.rows("events")) == ["2", "4"]
    assert "erase" not in site.attempt("status", "--check").out.replace(str(site.folder), "")
    with Client(site.name, site.home.redis_url) as client:
        assert client.rank("sales", "all", "d").rank == 2

    site.run("catalog", "load", site.file(f"item_id,name\n{PERSON},Zoe\nb,Bea\n"))
    site.run("moderate", "hide", PERSON, "--why", "again")
    assert (traces(site, PERSON, "Zoe"), site.top("sales", "all")["top"][0]["name"]) == (set(), "Bea")


@pytest.mark.release
def test_a_person_leaves_a_renamed_field_and_the_catalog_s_history_and_the_closed_day_stays_whole(site):
    midnight = NOON + 12 * 3600
    daily = (
        "fields: {author: string, amount: integer}\npeople: [author]\ngates: off\n"
        "windows: {day: {calendar: day}}\ncharts: {sales: {sum: amount, where: author != user_id}}\n"
    )
    site.define(daily)
    site.load([like("bob", "p1", PERSON, 1), like("bob", "p2", None, 2), like(PERSON, "p1", "cy", 4)])
    site.run("catalog", "load", site.file(f"item_id,author\np2,{PERSON}\np3,cy\n"))
    site.hourly(midnight)

    site.define(daily.replace("author", "writer") + "columns: {writer: author}")
    site.run("catalog", "load", site.file("item_id,writer\np2,bob\n"))
    site.load([like("bob", "p3", None, 8), like("bob", "p4", "dee", 16)])
    site.run("erase", "--user", PERSON, "--as-of", iso(midnight + 1))
    assert traces(site, PERSON) == set()
    final = site.snapshot(midnight, "item_id", "score", window="day")
    assert final == [("p4", 16), ("p3", 8), ("p2", 2), ("p1", 1)]
