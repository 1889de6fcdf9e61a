"""A Redis that cannot hold the boards is named for what it is, before any work."""

import json

import pytest

from hitparade.core.errors import UnavailableError
from hitparade.serving.connection import connect, require_redis
from support.redis_servers import RedisServer, own_redis, redis_cluster

USER = "user default on nopass ~* &* +@all"
EVICTING = ["maxmemory 100mb", "maxmemory-policy allkeys-lru"]
UNFIT = {
    "evicting": (EVICTING, "maxmemory-policy noeviction"),
    "no EVAL": (["rename-command EVAL other"], "has no scripts"),
    "denied EVAL": ([f"{USER} -eval"], "no permissions to run the 'eval' command"),
}


@pytest.mark.parametrize(("settings", "message"), UNFIT.values(), ids=UNFIT)
def test_writers_refuse_it_before_spark_and_the_check_fails(offline, monkeypatch, settings, message):
    monkeypatch.setattr("hitparade.cli.sessions.spark_for", lambda *_, **__: pytest.fail("Spark starts"))
    with own_redis(offline, monkeypatch, *settings) as server:
        for words in (["batch", "hourly"], ["batch", "nightly"], ["stream"], ["status", "--check"]):
            status, _, error = offline.attempt(*words)
            assert (status, message in error, "is down" in error) == (1, True, False), error
        assert server.client.dbsize() == 0


@pytest.mark.parametrize(
    "settings",
    [
        ["maxmemory-policy allkeys-lru"],
        ["maxmemory 100mb", "maxmemory-policy volatile-lru"],
        [f"{USER} -info"],
    ],
    ids=["no limit", "only keys that expire", "no INFO"],
)
def test_a_redis_that_is_not_known_to_evict_boards_is_taken(offline, monkeypatch, settings):
    with own_redis(offline, monkeypatch, *settings) as server:
        require_redis(server.url)
        assert json.loads(offline.run("status", "--format", "json").out)["problems"] == []


def test_each_node_of_a_cluster_is_asked(tmp_path):
    with redis_cluster(tmp_path) as nodes:
        require_redis(nodes[0].url)
        nodes[2].client.config_set(*" ".join(EVICTING).split())
        with pytest.raises(UnavailableError, match=f"{nodes[2].port}.*allkeys-lru"):
            require_redis(nodes[0].url)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("maxmemory 1", "is out of memory"),
        ("replicaof 127.0.0.1 {port}", "is a read-only replica"),
        (f"{USER} -hset", "denies this user"),
    ],
    ids=["full", "replica", "denied"],
)
def test_a_refused_write_says_why_and_does_not_blame_the_version(tmp_path, setting, message):
    with RedisServer(tmp_path) as primary, RedisServer(tmp_path, setting.format(port=primary.port)) as server:
        for transaction in (False, True):
            with pytest.raises(UnavailableError, match=message) as refusal, connect(server.url) as client:
                client.pipeline(transaction).hset("key", "field", 1).execute()
            assert "7.2" not in str(refusal.value)
        if "replica" in setting:
            with pytest.raises(UnavailableError, match=message):
                require_redis(server.url)
