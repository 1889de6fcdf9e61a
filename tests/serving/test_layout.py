"""Runs the commands of docs/redis.md, and holds the writer to what that page promises."""

import re
import shlex
import subprocess
from pathlib import Path

from hitparade.core.clock import MINUTE
from hitparade.runtime.downloads.programs import redis_server
from hitparade.schemas.marks import Mark
from hitparade.serving.board import Stamp
from hitparade.serving.keys import Keys
from support.site import NOON, sale

ROOT = Path(__file__).parents[2]


def test_the_commands_in_the_docs_give_the_replies_shown(site):
    site.config = "appstore"
    site.run("load", ROOT / "examples" / "appstore.jsonl")
    site.run("batch", "hourly", "--as-of", "2025-06-10T13:00:00Z")
    examples = re.findall(
        r"^\$ redis-cli (.*)\n((?:(?![$`]).*\n)*)", (ROOT / "docs" / "redis.md").read_text(), re.M
    )
    assert len(examples) >= 6
    for arguments, shown in examples:
        command = [
            redis_server().with_name("redis-cli"),
            "-u",
            site.home.redis_url,
            "--raw",
            *shlex.split(arguments),
        ]
        reply = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        assert re.fullmatch(".*".join(map(re.escape, shown.split("..."))), reply), (arguments, reply)

    site.run("stream", "--once")
    assert site.redis.zrange("appstore:heat", 0, -1) == ["appstore:board:{free:daily:us:games}"]


def test_an_earlier_run_does_not_bring_back_a_board_that_has_emptied_since(site):
    site.load([sale(1, "a", 1, shop="fr")])
    site.stream(NOON + 7200)
    site.hourly(NOON)
    assert site.published() == {("sales", "all", "all"): [("a", 1)], ("sales", "all", "fr"): [("a", 1)]}


def test_any_text_makes_a_key_of_its_own_with_one_hash_tag():
    keys, segments = Keys("shop"), [["a:b", "c"], ["a", "b:c"], ["}{", "%3A"], ["é /#", "\n"]]
    made = [keys.board("chart", "all", values) for values in segments]
    assert made[3] == "shop:board:{chart:all:%C3%A9%20%2F%23:%0A}"
    assert [keys.parse_board(key)[2] for key in made] == segments
    assert all(key.count("{") == key.count("}") == 1 for key in made)


def test_versions_order_by_definition_then_time_then_position_then_boundary_then_layer():
    def version(generation, as_of, position, boundary, layer):
        return Stamp.new(layer, generation, Mark(as_of, position, 0), boundary, MINUTE).version

    in_order = [
        version(9, -5, 9, 9, "exact"),
        version(9, 9, 9, 9, "live"),
        version(9, 9, 9, 9, "exact"),
        version(9, 9, 9, 10, "live"),
        version(9, 9, 10, 0, "live"),
        version(9, 10, 0, 0, "live"),
        version(10, 0, 0, 0, "live"),
    ]
    assert in_order == sorted(set(in_order))


def test_awkward_ids_survive_redis_and_can_be_looked_up(site):
    items = ['say "hi",\r\\', "😀/{a}:b", "=1+1"]
    site.load([sale(n, item, f"900719925474099{3 - n}", shop="A:b}") for n, item in enumerate(items)])
    site.hourly(NOON)
    assert site.published()["sales", "all", "a:b}"] == [
        (i, 9007199254740993 - n) for n, i in enumerate(items)
    ]
    key = Keys(site.name).board("sales", "all", ["a:b}"])
    assert [site.redis.fcall_ro("hitparade_rank", 1, key, item)[0] for item in items] == [1, 2, 3]
    assert len(site.top("sales", "all", "shop= A:B}")["top"]) == 3

    site.redis.hset(key, "fresh_until", NOON)
    assert "stale since 2025-01-01T12:00:00Z" in site.run("top", "sales", "all", "shop=a:b}").out
    site.redis.hset(f"{site.name}:manifest", "format", 2)
    assert "has format version 2" in site.attempt("export").err
