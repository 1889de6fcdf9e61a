"""What the writer leaves in Redis, held to the layout that readers go by."""

import random

import numpy as np
import pyarrow as pa
import pytest
from redis import RedisError

from hitparade.config.chart import EveryItem
from hitparade.schemas.entries import HIDDEN, as_member, is_listed
from hitparade.serving.connection import connect
from hitparade.serving.leaderboards import writer
from hitparade.serving.leaderboards.builder import cuts_of, parts_for
from hitparade.serving.leaderboards.layout import COUNT, END, LeaderboardKeys
from hitparade.serving.leaderboards.members import rough_order
from hitparade.serving.leaderboards.store import LeaderboardStore
from hitparade.serving.leaderboards.writer import write_leaderboard, write_leaderboards
from support.redis_servers import RedisServer, redis_cluster

ITEMS = [*(f"item {number}" for number in range(60)), "é\r\n$3", "長" * 1024]
ENTRIES = [None, HIDDEN, "- -1", *(f"48{9 - score}~ {score}" for score in range(1, 8))]
WHOLE = LeaderboardKeys("d", "t", ":whole")
SPLIT = LeaderboardKeys("d", "t", ":split", ("484~ 5 item 3", "484~ 5 item 3", "487~ 2 é"))


@pytest.fixture
def client(tmp_path):
    with RedisServer(tmp_path) as server, connect(server.url) as client:
        yield prepared(client)


def prepared(client):
    LeaderboardStore(client, "d").create([WHOLE, SPLIT])
    return client


def write(client, leaderboard, entries, is_new=False):
    items = pa.array(entries.keys(), pa.string())
    texts = pa.array(entries.values(), pa.string())
    return write_leaderboard(client, leaderboard, items, texts, is_new=is_new)


def assert_holds(client, leaderboard, entries):
    members = sorted(as_member(entry, item) for item, entry in entries.items() if is_listed(entry))
    for part in leaderboard.parts:
        fields = {item: e for item, e in entries.items() if e and leaderboard.part_of_item(item) == part}
        assert client.hgetall(leaderboard.items(part)) == fields | {COUNT: str(len(fields) + 1)}
        own = [member for member in members if leaderboard.part_of_member(member) == part]
        assert client.zrange(leaderboard.order(part), 0, -1) == [*own, END]


def write_at_random(client, held, rounds, rng):
    for _ in range(rounds):
        rows = rng.sample([(owner, item) for owner in range(len(held)) for item in ITEMS], 80)
        entries = rng.choices(ENTRIES, k=len(rows))
        before = [held[owner].get(item) for owner, item in rows]
        owners, items = zip(*rows, strict=True)
        arguments = client, [WHOLE, SPLIT], np.array(owners), pa.array(items), pa.array(entries)
        differing = sum(old != new for old, new in zip(before, entries, strict=True))
        assert [write_leaderboards(*arguments, is_new=False) for _ in range(2)] == [differing, 0]
        for (owner, item), entry in zip(rows, entries, strict=True):
            held[owner][item] = entry
        assert_holds(client, WHOLE, held[0])
        assert_holds(client, SPLIT, held[1])


def test_redis_ends_with_the_entries_whatever_it_held(client, monkeypatch):
    monkeypatch.setattr(writer, "ENTRIES_AT_ONCE", 50)
    monkeypatch.setattr(writer, "_ENTRIES_PER_ROUND_TRIP", 7)
    write_at_random(client, [{}, {}], 10, random.Random(1))
    assert write(client, SPLIT, {}) == 0


def test_a_cluster_ends_with_them_too_after_its_slots_have_moved(tmp_path):
    with redis_cluster(tmp_path) as nodes, connect(nodes[0].url) as client:
        held = [{}, {}]
        rng = random.Random(2)
        write_at_random(prepared(client), held, 2, rng)
        key = WHOLE.items(0)
        source = next(node for node in nodes if node.port == client.get_node_from_key(key).port)
        target = next(node for node in nodes if node is not source)
        ids = {node: node.client.execute_command("CLUSTER", "MYID") for node in (source, target)}
        setslot = "CLUSTER", "SETSLOT", client.keyslot(key)
        target.client.execute_command(*setslot, "IMPORTING", ids[source])
        source.client.execute_command(*setslot, "MIGRATING", ids[target])
        source.client.migrate("127.0.0.1", target.port, [key, WHOLE.order(0)], 0, 5000)
        write_at_random(client, held, 1, rng)
        for node in (target, source):
            node.client.execute_command(*setslot, "NODE", ids[target])
        write_at_random(client, held, 2, rng)


def test_a_new_leaderboard_may_be_written_twice(client):
    entries = dict(zip(ITEMS, random.Random(3).choices(ENTRIES, k=len(ITEMS)), strict=True))
    for _ in range(2):
        assert write(client, SPLIT, entries, is_new=True) == sum(map(bool, entries.values()))
        assert_holds(client, SPLIT, entries)


def test_an_items_member_and_entry_change_in_one_transaction(client):
    write(client, WHOLE, {"a": "488~ 1"})
    with client.monitor() as monitor:
        write(client, WHOLE, {"a": "487~ 2"})
        client.echo("end")
        names = iter(lambda: monitor.next_command()["command"].split()[0], "ECHO")
        assert list(names)[-5:] == ["MULTI", "ZREM", "ZADD", "HSET", "EXEC"]


def test_a_lost_hash_does_not_get_its_count_back(client):
    write(client, WHOLE, {"a": "488~ 1"})
    client.delete(WHOLE.items(0))
    write(client, WHOLE, {"b": "488~ 1"})
    assert client.hgetall(WHOLE.items(0)) == {"b": "488~ 1"}


def test_a_write_needs_nothing_that_the_server_could_lose(client):
    write(client, SPLIT, {"stays": "488~ 1", "goes": "488~ 1"})
    client.function_flush()
    client.script_flush()
    write(client, SPLIT, {"stays": "487~ 2", "goes": None, "comes": "488~ 1"})
    assert_holds(client, SPLIT, {"stays": "487~ 2", "comes": "488~ 1"})


def test_a_full_redis_refuses_and_changes_nothing(client):
    write(client, SPLIT, {"a": "488~ 1"})
    client.config_set("maxmemory", 1)
    with pytest.raises(RedisError, match="maxmemory"):
        write(client, SPLIT, {"a": "481~ 8"})
    assert_holds(client, SPLIT, {"a": "488~ 1"})


def test_members_that_tie_in_their_score_are_sorted_by_item():
    rng = random.Random(4)
    members = [f"48{rng.randrange(3)}~ 1 player{rng.randrange(200)}".encode() for _ in range(500)]
    assert [members[row] for row in rough_order(pa.array(members))] == sorted(members)


def test_a_leaderboard_is_cut_evenly_among_its_listed_members():
    options = EveryItem(shares_ranks=False, keep_past=0, per_key=10)
    assert [parts_for(size, options) for size in (0, 10, 11, 10**6)] == [1, 1, 2, 32]
    members = [*(f"488~ 1 {item}" for item in "fedcba"), as_member(HIDDEN, "z")]
    assert (cuts_of(members, 3), cuts_of(members, 1)) == (("488~ 1 c", "488~ 1 e"), ())
    assert cuts_of([], 2) == ("",)
