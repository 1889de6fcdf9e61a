"""The service over boards and snapshots that the jobs made."""

import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from hitparade.client import Client
from support.redis_servers import make_certificates, redis_cluster
from support.service import serving
from support.site import NOON, SHOP, iso, sale, wait_for

pytestmark = pytest.mark.release

STORE = """
fields: {shop: label, amount: decimal}
windows:
  all: {all_time: true}
  day: {rolling: 24h, step: 1h}
  hot: {velocity: {fast: 1h, slow: 24h, market: false}, min_score: 0.001, min_events: 0}
charts:
  sales: {sum: amount, by: [shop]}
"""
HOUR = 3600


def sales(at, **amounts):
    return [sale(f"{item}-{at}", item, amount, at, shop="fr") for item, amount in amounts.items()]


def moves(response):
    return [(e["item_id"], e["movement"], e["previous_rank"]) for e in response.json()["top"]]


def test_movement_counts_and_history_on_a_cluster_and_after_it_is_emptied(site, tmp_path, monkeypatch):
    site.define(STORE)
    board = "chart=sales&window=all&shop=fr"
    with redis_cluster(tmp_path, make_certificates(tmp_path)) as nodes:
        monkeypatch.setenv("HITPARADE_REDIS_URL", nodes[0].url)
        site.load(sales(NOON - 30 * HOUR, a=90, b=50, c=30) + sales(NOON + 60, c=25, d=10))
        site.hourly(NOON)
        site.hourly(NOON + HOUR)
        second = [("a", "same", 1), ("c", "up", 3), ("b", "down", 2), ("d", "new", None)]
        with serving(site, "--open") as http:
            exact = http.get(f"/v1/charts?{board}")
            assert (moves(exact), exact.json()["layer"], exact.json()["compared_with"]) == (
                second,
                "exact",
                NOON,
            )
            hot = http.get("/v1/charts?chart=sales&window=hot").json()["top"]
            assert [(each["item_id"], each["count_24h"]) for each in hot] == [("c", 25), ("d", 10)]

            http.post("/v1/events:batch", json=sales(NOON + HOUR + 60, d=100)).raise_for_status()
            for node in nodes:
                node.client.flushall()
            site.stream(NOON + HOUR + 120)
            live = http.get(f"/v1/charts?{board}")
            assert moves(live) == [("d", "up", 4), ("a", "down", 1), ("c", "down", 2), ("b", "down", 3)]
            assert (live.json()["layer"], live.json()["compared_with"]) == ("live", NOON + HOUR)
            with Client(site.name, timeout=30) as client:
                assert [(e.item_id, e.count_24h) for e in client.top("sales", "hot").top] == [
                    ("d", 110),
                    ("c", 25),
                ]

            past = http.get(f"/v1/history?{board}&k=3&at={iso(NOON + HOUR + 600)}")
            rest = http.get(f"{past.url}&cursor={past.json()['next_cursor']}")
            assert (moves(past) + moves(rest), past.json()["as_of"]) == (second, NOON + HOUR)
            assert past.json().keys() == live.json().keys()
            assert http.get(f"/v1/history?{board}&at={NOON + HOUR - 1}").json()["total"] == 3
            assert iso(NOON)[:19] in http.get(f"/v1/history?{board}&at=2024-01-01").json()["error"]
            assert http.get(f"/v1/items/d/history?{board}").json()["points"] == [
                {"as_of": NOON, "rank": None, "score": None},
                {"as_of": NOON + HOUR, "rank": 4, "score": 10},
            ]
            mapped = {Path(each.path).name for each in psutil.Process(http.process.pid).memory_maps()}
            assert ("libjvm.so" in mapped, psutil.Process(http.process.pid).children()) == (False, [])
        assert site.attempt("status").status == 0


def test_it_follows_a_batch_run_and_then_the_stream_under_a_changed_file(site):
    def scores(chart):
        board = http.get(f"/v1/charts?chart={chart}&window=all").json()
        return {entry["item_id"]: entry["score"] for entry in board.get("top", [])}

    site.load(sales(NOON - 60, a=5))
    site.hourly(NOON)
    with serving(site, "--open") as http:
        assert scores("sales") == {"a": 5}
        site.define(SHOP.replace("sales: {sum: amount", "orders: {sum: 1"))
        site.hourly(NOON + 60)
        wait_for(lambda: scores("orders") == {"a": 1}, "the batch run's chart")
        assert http.get("/v1/charts?chart=sales&window=all").status_code == 404

        site.define(SHOP.replace("sales: {sum: amount", "largest: {max: amount"))
        site.stream(NOON + 120)
        wait_for(lambda: scores("largest") == {"a": 5}, "the stream's chart")


KEEPING_EVERY_ITEM = """charts:
  best: {max: amount, windows: [all], every_item: true}
  tally: {sum: n, windows: [all], every_item: true}"""


def test_schemathesis_finds_no_server_error_and_no_reply_that_breaks_the_document(site):
    site.define(
        STORE.replace("charts:", KEEPING_EVERY_ITEM).replace("fields: {", "fields: {n: integer, ")
        + "service: {longest_wait: 1s}"
    )
    site.load([*sales(int(time.time()) - HOUR, a=2, b=1), sale("bad", "a", "much")])
    site.run("batch", "hourly")
    with serving(site, "--open", env={"HITPARADE_ADMIN_TOKEN": "admin"}) as http:
        checks = (
            "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
        )
        command = [
            *(Path(sys.executable).with_name("schemathesis"), "run", f"{http.base_url}openapi.json"),
            *("--url", str(http.base_url), "--checks", checks, "--header", "Authorization: Bearer admin"),
            *("--exclude-path-regex", "/updates$"),  # It would wait for the stream's end.
            *("--seed", "1", "--max-examples", "100", "--phases", "examples,coverage,fuzzing"),
        ]
        result = subprocess.run(command, cwd=site.folder, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout[-5000:]
    assert "passed" in result.stdout
