"""The leaderboard and counter routes, through Kafka and the stream."""

import asyncio
import json
import random
import time
from collections import Counter
from datetime import UTC, datetime
from urllib.parse import quote

import pytest

from hitparade.client import AsyncClient, Client, CounterOverflowError, UnavailableError
from hitparade.config.loader import CONF
from support.service import serving
from support.site import NOON

pytestmark = pytest.mark.release

ADMIN = {"authorization": "Bearer sesame"}
LARGEST = 2**63 - 1


def preset(name):
    return (CONF / f"{name}.yaml").read_text().replace(f"name: {name}\n", "")


def catch_up(site):
    time.sleep(1)  # a tick is as of a whole second
    site.run("stream", "--once")


def test_scores_are_posted_held_approved_and_ranked(site):
    site.define(preset("arcade") + "review: points > 1000\n")
    with serving(site, "--open", env={"HITPARADE_ADMIN_TOKEN": "sesame"}) as http:

        def post(**body):
            return http.post("/v1/leaderboards/best/scores", json=body)

        def get(route, **query):
            return http.get(f"/v1/leaderboards/best/{route}", params={"window": "season"} | query)

        def listed(route, **query):
            return [
                (each["rank"], each["player"], each["score"]) for each in get(route, **query).json()["top"]
            ]

        assert get("rank", player="ann").status_code == 503
        for player, score, session in [
            ("zoe", 70, 1),
            ("ann", 70, 1),
            ("b:/o", 90, 1),
            ("ann", 99, 1),
            ("cy", 5000, 2),
        ]:
            reply = post(player=player, score=score, session_id=session, region="EU")
        assert (reply.status_code, reply.json()) == (202, {"event_id": "2:cy"})
        assert post(player="b:/o", score=1, session_id="%").json() == {"event_id": "%25:b%3A/o"}
        for body, field in [
            ({"score": 1}, "player"),
            ({"player": "a", "score": "NA"}, "score"),
            ({"player": "a", "score": 2**63}, "score"),
            ({"player": "a", "score": 1, "regoin": 1}, "regoin"),
        ]:
            assert (post(**body).status_code, post(**body).json()["field"]) == (422, field)
        catch_up(site)
        assert {"%25:b%3A/o", "2:cy"} < {row["event_id"] for row in site.rows("events")}

        rank = get("rank", player="ann", region="eu").json()
        assert [rank[name] for name in ("rank", "exact", "score", "total", "percentile")] == [
            3,
            True,
            70,
            3,
            33.3333,
        ]
        assert listed("around", player="b:/o", w=1) == [(1, "b:/o", 90), (2, "zoe", 70)]
        friends = ["zoe", *(f"{n:036}" for n in range(999))]
        assert listed("friends", player="ann", friend=friends) == [(1, "zoe", 70), (2, "ann", 70)]
        assert listed("top", season="previous") == []
        refused = [
            get("rank", player="cy"),
            get("top", season="x"),
            get("rank"),
            get("around", player="a", w=-1),
        ]
        assert [reply.status_code for reply in refused] == [404, 404, 400, 400]
        assert get("friends", player="ann", friend=[*friends, "one more"]).status_code == 400

        queue = http.get("/v1/admin/review", headers=ADMIN).json()
        assert [(each["event_id"], each["points"]) for each in queue["events"]] == [("2:cy", 5000)]
        site.run("batch", "hourly")
        assert "cy" not in site.scores(chart="best")
        assert "held for review" in site.run("explain", "best", "all", "cy").out
        assert "2:cy" in site.run("review").out
        decision = {"action": "approve", "event_id": "2:cy", "who": "an admin", "why": "the replay is clean"}
        assert http.post("/v1/admin/moderation", json=decision, headers=ADMIN).status_code == 200
        assert site.run("review").out == "Nothing is held for review.\n"
        for step in (lambda: catch_up(site), lambda: site.run("batch", "hourly")):
            step()
            assert listed("top", k=2) == [(1, "cy", 5000), (2, "b:/o", 90)]
    assert "ann: 70, rank 4 of 4" in site.run("leaderboard", "best", "all", "--player", "ann").out
    shown = site.run("leaderboard", "latest", "all", "--player", "b:/o", "--around", "1", "--format", "json")
    assert [(each["rank"], each["score"]) for each in json.loads(shown.out)["top"]] == [(3, 70), (4, 1)]


def test_counters_are_exact_from_redis_and_from_the_lake(site):
    site.define(preset("counters"))
    with serving(site, "--open") as http:

        def change(name, how="increment", **body):
            return http.post(f"/v1/counters/{quote(name, safe='')}/{how}", json=body or None)

        def read(name):
            return http.get(f"/v1/counters/{quote(name, safe='')}")

        assert change("likes").status_code == 202
        for _ in range(2):
            assert change("likes", count=4, event_id="retried").json() == {"event_id": "retried"}
        change("it's/history", "decrement", count=7)
        for how in ("increment", "decrement"):
            change("even", how, count=3)
        for name, count in [("full", LARGEST), ("over", LARGEST), ("over", 1)]:
            change(name, count=count)
        refused = [change("x", count=count) for count in (1.5, "many", "", True, 2**63)]
        refused.append(change("x", "decrement", count=-(2**63)))
        assert {(reply.status_code, reply.json()["field"]) for reply in refused} == {(422, "count")}
        for ts in ("0001-01-01", "1600-01-01"):
            assert change("old", ts=ts).status_code == 202
        catch_up(site)

        assert http.get("/v1/counters/over/history").status_code == 409
        assert http.get("/v1/counters/old/history").json()["points"][0]["value"] == 2
        expected = {"likes": 5, "it's/history": -7, "even": 0, "full": LARGEST, "unknown": 0}
        for source in ("redis", "lake"):
            assert {name: (read(name).json()["value"], read(name).json()["source"]) for name in expected} == {
                name: (value, source) for name, value in expected.items()
            }
            assert (read("over").status_code, "overflowed" in read("over").text) == (409, True)
            many = http.get("/v1/counters", params={"id": ["likes", "over", "unknown"]}).json()["counters"]
            assert [each["value"] for each in many] == [5, None, 0]
            site.redis.delete(*site.redis.keys(f"{site.name}:*") or ["none"])
        points = http.get("/v1/counters/likes/history").json()["points"]
        assert (len(points), points[0]["value"], points[-1]["value"]) == (24, 0, 5)

        site.run("batch", "hourly")
        (key,) = site.redis.keys(f"{site.name}:ladder:*:items")
        site.redis.hdel(key, "likes")
        assert [(read(n).json()["value"], read(n).json()["source"]) for n in ("likes", "full")] == [
            (5, "lake"),
            (LARGEST, "redis"),
        ]

    async def ask():
        async with AsyncClient(site.name, site.home.redis_url, deployment=site.config) as client:
            return [each.value for each in await client.counters(expected)]

    assert asyncio.run(ask()) == list(expected.values())
    with Client(site.name, site.home.redis_url) as client:
        with pytest.raises(UnavailableError, match="`deployment`"):
            client.counter("likes")
        with pytest.raises(CounterOverflowError):
            client.counter("over")
    assert json.loads(site.run("counter", "likes", "--format", "json").out)[0]["value"] == 5


def test_the_lake_gives_what_the_stream_does_with_copies_and_voids_on_both_sides_of_the_boundary(site):
    site.define(preset("counters") + "gates: off\nretention: {events: 2d}\n")
    rng = random.Random(4)
    ids = list("abcde")
    events = []

    def load(count, start, end):
        for _ in range(count):
            event = {"event_id": f"e{rng.getrandbits(40)}", "ts": rng.randrange(start, end)}
            if (recent := [e for e in events if e["ts"] >= start]) and rng.random() < 0.3:
                event = rng.choice(recent)
                event = event | {"ts": event["ts"] + rng.randrange(-900, 900)}
            events.append(event | {"id": rng.choice(ids), "count": rng.randrange(-(10**12), 10**12)})
        site.load(events[-count:])

    def totals(before, void=()):
        first = {}
        sums = Counter()
        for event in sorted(events, key=lambda e: e["ts"]):
            first.setdefault(event["event_id"], event)
        for e in first.values():
            sums[e["id"]] += e["count"] * (e["ts"] < before and e["event_id"] not in void)
        return [sums[each] for each in ids]

    def assert_both(void=()):
        with Client(site.name, site.home.redis_url, deployment=site.config) as client:
            site.run("stream", "--once")
            assert [(c.value, c.source) for c in client.counters(ids)] == [
                (n, "redis") for n in totals(2e9, void)
            ]
            site.redis.delete(*site.redis.keys(f"{site.name}:*"))
            assert [(c.value, c.source) for c in client.counters(ids)] == [
                (n, "lake") for n in totals(2e9, void)
            ]
            hours = client.counter_history(
                "a", *(datetime.fromtimestamp(NOON + s, UTC) for s in (-7200, 3600))
            )
            assert [h.value for h in hours] == [totals(NOON + n * 3600, void)[0] for n in (-1, 0, 1, 2)]

    load(20, NOON - 9 * 86400, NOON - 8 * 86400)
    load(60, NOON - 7200, NOON + 600)
    site.nightly(NOON)
    assert len(site.rows("events")) == 60
    load(60, NOON - 1800, NOON + 7200)
    site.run(
        "moderate", "void", "--event", *(void := [e["event_id"] for e in events[20::7]]), "--why", "bots"
    )
    assert_both(void)
    site.define(
        preset("counters").replace("every_item: true", "top: 5, every_item: true")
    )  # it has no boundary
    assert_both(void)
