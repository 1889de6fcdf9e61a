import asyncio
from decimal import Decimal

import pytest

from hitparade import InputError
from hitparade.client import AsyncClient, Client, Entry, Rank, UnavailableError
from support.boards import LONG_BOARDS, put_boards
from support.redis_servers import PASSWORD, RedisServer, make_certificates, redis_cluster
from support.service import serving
from support.site import NOON, wait_for


class Awaited:
    """The async client behind the blocking one's face."""

    def __init__(self, *arguments, **options):
        self._runner = asyncio.Runner()
        self._client = AsyncClient(*arguments, **options)

    def __getattr__(self, name):
        return lambda *arguments, **options: self._runner.run(
            getattr(self._client, name)(*arguments, **options)
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
        self._runner.close()


both = pytest.mark.parametrize("kind", [Client, Awaited])


@pytest.fixture
def shop(site):
    site.define(LONG_BOARDS)
    return site


def items(board):
    return [entry.item_id for entry in board.top]


@both
def test_it_reads_boards_and_ranks_and_reports_the_reads(shop, spark, kind):
    with kind(shop.name) as client:
        with pytest.raises(UnavailableError, match="holds no boards"):
            client.top("sales", "all")
        put_boards(spark, shop, {"all": {"a": "2.5", "b": 1}, "fr": ["b"]})
        board = client.top("sales", "all", k=1)
        assert board.top == [Entry(1, "a", Decimal("2.5"), "new", None, None)]
        assert (board.total, board.layer, board.stale, board.as_of.timestamp()) == (2, "live", False, NOON)
        assert client.ranks("b", shop="FR") == [Rank("sales", "all", {"shop": "fr"}, 1, Decimal(1))]
        assert client.top("sales", "hour", shop="nowhere").top == []
        assert [(each.name, each.windows) for each in client.charts()] == [("sales", {"all": 50, "hour": 50})]
        with pytest.raises(InputError, match="sales"):
            client.top("sale", "all")
        with pytest.raises(InputError, match="item_id"):
            client.ranks(" ")
        with pytest.raises(InputError, match="shop"):
            client.top("sales", "all", shoppe="fr")
        put_boards(spark, shop, {"all": ["c"]}, NOON + 1)
        assert items(client.top("sales", "all")) == ["c"]
    reported = {key.split("{")[1] for key in shop.redis.smembers(f"{shop.name}:reads")}
    assert reported == {"sales:all:all}", "sales:all:fr}", "sales:hour:fr}"}


@both
def test_it_reads_from_a_replica_then_from_the_primary_then_from_memory(shop, spark, tmp_path, kind):
    with (
        RedisServer(tmp_path) as primary,
        RedisServer(tmp_path, f"replicaof 127.0.0.1 {primary.port}") as replica,
        kind(shop.name, primary.url, read_url=replica.url) as client,
    ):
        put_boards(spark, shop, {"all": ["a"], "fr": ["b"]}, url=primary.url)
        wait_for(lambda: replica.client.exists(f"{shop.name}:last:live"), "the replica")
        primary.client.config_resetstat()
        assert (items(client.top("sales", "all")), client.ranks("a")[0].rank) == (["a"], 1)
        assert "cmdstat_hgetall" not in primary.client.info("commandstats")
        replica.client.replicaof("no", "one")
        replica.client.flushall()
        assert client.top("sales", "all").stale is False
        replica.stop()
        assert client.top("sales", "all").stale is False
        primary.stop()
        assert client.top("sales", "all").stale is True
        with pytest.raises(UnavailableError):
            client.top("sales", "all", shop="fr")


def test_every_reader_and_the_writer_work_on_a_cluster_with_tls_and_a_password(
    shop, spark, tmp_path, monkeypatch
):
    boards = {f"shop-{n}": [f"item-{n}", "b"] for n in range(30)}
    with redis_cluster(tmp_path, make_certificates(tmp_path)) as nodes:
        url = nodes[1].url
        put_boards(spark, shop, boards | {"gone": ["a"]}, url=url)
        put_boards(spark, shop, boards, NOON + 1, url=url)
        assert all(node.client.dbsize() for node in nodes)
        for kind in (Client, Awaited):
            with kind(shop.name, url, read_url=url, timeout=30) as client:
                assert {name: items(client.top("sales", "all", shop=name)) for name in boards} == boards
                assert client.top("sales", "all", shop="gone").top == []
                assert [each.rank for each in client.ranks("b", shop="shop-7")] == [2]
        monkeypatch.setenv("HITPARADE_REDIS_URL", url)
        assert len(shop.published()) == 30
        with serving(shop) as http:
            assert http.get("/v1/charts?chart=sales&window=all&shop=shop-3&k=1").json()["total"] == 2
            assert len(http.get("/v1/dimensions?chart=sales").json()["dimensions"]["shop"]) == 31

        with Client(shop.name, url.replace(PASSWORD, "wrong-word")) as client:
            with pytest.raises(UnavailableError, match="refuses the user or password") as refusal:
                client.charts()
            assert "wrong-word" not in str(refusal.value)
