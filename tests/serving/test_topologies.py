"""Readers and writers on each kind of Redis, while its servers fail, move and change their addresses."""

import asyncio
import json
import socket
import socketserver
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from threading import Thread

import pytest

from hitparade import InputError
from hitparade.client import AsyncClient, Client, UnavailableError
from hitparade.runtime.downloads.programs import from_conda_forge, redis_server
from hitparade.serving.urls import read_sentinels, server_urls, without_password
from support.boards import LONG_BOARDS, put_boards
from support.redis_servers import RedisServer, free_port, is_replicating, node_id, own_redis, redis_cluster
from support.service import serving
from support.site import NOON, sale, wait_for

BOARDS = {f"s{n}": ["a"] for n in range(12)}


@pytest.fixture
def shop(offline):
    offline.define(LONG_BOARDS)
    return offline


def leaders(http):
    """Of each board, or None unless Redis itself has answered for all."""
    replies = [http.get(f"/v1/charts?chart=sales&window=all&shop={name}") for name in BOARDS]
    if all(reply.status_code == 200 and not reply.json()["stale"] for reply in replies):
        return {reply.json()["top"][0]["item_id"] for reply in replies}


def publish(spark, shop, url, leader, seconds):
    with suppress(UnavailableError):
        put_boards(spark, shop, dict.fromkeys(BOARDS, (leader,)), NOON + seconds, url)
        return True


def test_urls_list_several_addresses_and_name_sentinels():
    assert server_urls("rediss://u:p%2C@a:1,[::1]:2/0?ssl_ca_certs=/x,y") == [
        "rediss://u:p%2C@a:1/0?ssl_ca_certs=/x,y",
        "rediss://u:p%2C@[::1]:2/0?ssl_ca_certs=/x,y",
    ]
    url = "rediss+sentinel://u:one@a,b:1/charts/2?sentinel_password=two&ssl_ca_certs=ca.pem"
    tls = {"ssl": True, "ssl_ca_certs": "ca.pem"}
    assert read_sentinels(url) == (
        [("a", 26379), ("b", 1)],
        "charts",
        tls | {"username": None, "password": "two"},
        tls | {"username": "u", "password": "one", "db": 2},
    )
    for wrong in ("redis+sentinel://a:1", "redis://a:1,b:x", "a:1"):
        with pytest.raises(InputError, match="not a URL such as"):
            Client("shop", wrong)


def test_no_message_shows_a_password():
    assert without_password("default:s3cret@h:1") == "default:***@h:1"
    url = f"redis+sentinel://:s3cret@127.0.0.1:{free_port()}/charts?sentinel_password=s3cret@s3cret"
    with pytest.raises(UnavailableError, match="no Sentinel names a primary") as refusal:
        Client("shop", url).charts()
    assert "s3cret" not in str(refusal.value)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["valkey", "no functions"])
def test_leaderboards_hiding_and_ranks_need_only_scripts(site, monkeypatch, kind):
    settings = [f'rename-command {name} ""' for name in ("FUNCTION", "FCALL", "FCALL_RO")]
    command = None
    if kind == "valkey":
        settings = []
        command = [from_conda_forge("valkey-9", "valkey-server 9.*", "Valkey") / "bin" / "valkey-server"]
    site.define(
        "fields: {amount: integer}\nwindows: {all: {all_time: true}}\n"
        "charts: {sales: {sum: amount, every_item: true}}"
    )
    with own_redis(site, monkeypatch, *settings, command=command) as redis:
        site.load([sale(1, "a", 1), sale(2, "b", 2), sale(3, "c", 3)])
        site.run("batch", "hourly")
        site.run("moderate", "hide", "c", "--why", "a cheat")
        site.run("batch", "hourly")
        with Client(site.name, redis.url) as client:
            assert [(each.rank, each.score) for each in client.ranks("a")] == [(2, 1)]
            assert client.rank("sales", "all", "b").rank == 1
        assert json.loads(site.run("status", "--format", "json").out)["problems"] == []


@pytest.mark.slow
def test_readers_and_writers_follow_the_sentinels_to_a_new_primary(shop, spark, monkeypatch):
    with ExitStack() as stack:
        primary = stack.enter_context(RedisServer(shop.folder))
        replica = stack.enter_context(RedisServer(shop.folder, f"replicaof 127.0.0.1 {primary.port}"))
        wait_for(lambda: is_replicating(replica), "the replica")
        watching = [f"sentinel monitor charts 127.0.0.1 {primary.port} 2"]
        watching += ["sentinel down-after-milliseconds charts 1000", "sentinel failover-timeout charts 3000"]
        sentinels = [
            stack.enter_context(RedisServer(shop.folder, *watching, command=[redis_server(), "--sentinel"]))
            for _ in range(3)
        ]
        known = [
            lambda s=s: s.client.sentinel_master("charts")["num-other-sentinels"] == 2 for s in sentinels
        ]
        wait_for(lambda: all(each() for each in known), "the Sentinels")
        url = f"redis+sentinel://{','.join(f'127.0.0.1:{each.port}' for each in sentinels)}/charts"
        monkeypatch.setenv("HITPARADE_REDIS_URL", url)
        assert publish(spark, shop, url, "a", 0)
        with serving(shop) as http, Client(shop.name, url) as client:
            assert leaders(http) == {"a"} == {client.top("sales", "all", shop="s1").top[0].item_id}
            primary.stop()
            sentinels[0].stop()
            wait_for(lambda: publish(spark, shop, url, "b", 1), "the failover", 90)
            wait_for(lambda: leaders(http) == {"b"}, "the service", 30)
            assert client.top("sales", "all", shop="s1").top[0].item_id == "b"
        assert json.loads(shop.run("status", "--format", "json").out)["redis_up"]


@contextmanager
def name_for(ports):
    """Yields a URL that leads to the last of the ports, as a name in the DNS would."""

    def pour(source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    class Forward(socketserver.BaseRequestHandler):
        def handle(self):
            with suppress(OSError), socket.create_connection(("127.0.0.1", ports[-1])) as server:
                Thread(target=pour, args=(server, self.request), daemon=True).start()
                pour(self.request, server)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Forward) as forwarder:
        forwarder.daemon_threads = True
        Thread(target=forwarder.serve_forever, daemon=True).start()
        yield f"redis://127.0.0.1:{forwarder.server_address[1]}"
        forwarder.shutdown()


@pytest.mark.slow
def test_a_cluster_is_found_again_after_all_its_addresses_change(shop, spark, monkeypatch):
    with redis_cluster(shop.folder) as old, name_for(ports := [old[0].port]) as url:
        monkeypatch.setenv("HITPARADE_REDIS_URL", url)
        assert publish(spark, shop, url, "a", 0)
        with serving(shop) as http, Client(shop.name, url) as client, redis_cluster(shop.folder) as new:
            assert leaders(http) == {"a"} == {client.top("sales", "all", shop="s1").top[0].item_id}
            for node in old:
                node.stop()
            ports.append(new[0].port)
            wait_for(lambda: publish(spark, shop, url, "b", 1), "the writer", 60)
            wait_for(lambda: leaders(http) == {"b"}, "the service", 30)
            wait_for(lambda: client.top("sales", "all", shop="s1").top[0].item_id == "b", "the client", 30)


@pytest.mark.slow
def test_a_cluster_is_reached_though_the_first_address_is_dead(shop, spark, monkeypatch):
    with redis_cluster(shop.folder, has_replicas=True) as nodes:
        url = f"{nodes[0].url},127.0.0.1:{nodes[1].port}"
        monkeypatch.setenv("HITPARADE_REDIS_URL", nodes[0].url)
        assert publish(spark, shop, url, "a", 0)
        with serving(shop) as http:
            assert leaders(http) == {"a"}
            nodes[0].stop()
            assert leaders(http) is None
            wait_for(lambda: publish(spark, shop, url, "b", 1), "the failover", 90)
            wait_for(lambda: leaders(http) == {"b"}, "the service, which knew only the dead one", 30)


@pytest.mark.slow
def test_no_read_or_write_fails_while_slots_move(shop, spark, monkeypatch):
    async def ranks(url):
        async with AsyncClient(shop.name, url) as client:
            return [len(await client.ranks("b", shop=name)) for name in BOARDS]

    with redis_cluster(shop.folder) as nodes:
        source, target, _ = nodes
        monkeypatch.setenv("HITPARADE_REDIS_URL", url := source.url)
        assert publish(spark, shop, url, "a", 0)

        def cluster(node, *words):
            return node.client.execute_command("CLUSTER", *words)

        with serving(shop) as http, ThreadPoolExecutor(4) as pool:
            assert leaders(http) == {"a"}
            slots = {cluster(source, "KEYSLOT", key) for key in source.client.scan_iter()}
            for slot in slots:
                cluster(target, "SETSLOT", slot, "IMPORTING", node_id(source))
                cluster(source, "SETSLOT", slot, "MIGRATING", node_id(target))
                keys = cluster(source, "GETKEYSINSLOT", slot, 100)
                source.client.migrate("127.0.0.1", target.port, keys, 0, 5000)
            assert list(pool.map(leaders, [http] * 4)) == [{"a"}] * 4
            assert publish(spark, shop, url, "b", 1)
            assert (leaders(http), asyncio.run(ranks(url))) == ({"b"}, [1] * 12)
            for slot in slots:
                for node in (target, source, nodes[2]):
                    cluster(node, "SETSLOT", slot, "NODE", node_id(target))
            assert list(pool.map(leaders, [http] * 4)) == [{"b"}] * 4
            assert publish(spark, shop, url, "c", 2)
            assert (leaders(http), source.client.keys("*:board:*")) == ({"c"}, [])
