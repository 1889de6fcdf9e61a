import json
import signal
from decimal import Decimal
from urllib.parse import quote

import pytest

from hitparade.core.clock import SECOND
from support.boards import LONG_BOARDS, put_boards
from support.redis_servers import RedisServer
from support.service import serving
from support.site import NOON, wait_for

ITEMS = [f"item-{n}" for n in range(50)]
BOARD = {"chart": "sales", "window": "all"}


@pytest.fixture
def shop(site):
    site.define(LONG_BOARDS)
    return site


def chart(http, **parameters):
    return http.get("/v1/charts", params=BOARD | parameters)


def items(response):
    return [entry["item_id"] for entry in response.json()["top"]]


def test_a_board_has_its_stamp_exact_scores_and_the_source_s_name_for_the_id(shop, spark):
    odd = 'a/b "c"\n{%2F}/ranks'
    put_boards(spark, shop, {"all": {odd: "9007199254740993.000001", "b": "1"}, "a:b": ["b"]})
    with serving(shop) as http:
        board = json.loads(chart(http).text, parse_float=Decimal)
        assert board.pop("version") == shop.top("sales", "all")["version"]
        assert board.pop("generated_at") > NOON
        new = {"movement": "new", "previous_rank": None}
        assert board == {
            **{"chart": "sales", "window": "all", "shop": "all", "as_of": NOON, "layer": "live"},
            **{"stale": False, "is_final": False, "compared_with": None, "total": 2, "next_cursor": None},
            **{"approximate": False, "max_error": None},
            "top": [
                {"rank": 1, "item_id": odd, "sku": odd, "score": Decimal("9007199254740993.000001"), **new},
                {"rank": 2, "item_id": "b", "sku": "b", "score": 1, **new},
            ],
        }
        assert items(chart(http, shop=" A:B ")) == ["b"]
        assert items(chart(http, k="9" * 5000)) == [odd, "b"]
        assert items(chart(http, shop="nowhere")) == items(chart(http, window="hour")) == []

        (rank,) = http.get(f"/v1/items/{quote(odd, safe='')}/ranks").json()["ranks"]
        assert (rank["chart"], rank["window"], rank["shop"], rank["rank"]) == ("sales", "all", "all", 1)
        assert [each["rank"] for each in http.get("/v1/items/%20b/ranks?shop=a:b").json()["ranks"]] == [1]
        assert http.get("/v1/items/nothing/ranks").json()["ranks"] == []
        assert http.get("/v1/dimensions?chart=sales").json()["dimensions"] == {"shop": ["a:b"]}


def test_a_wrong_request_names_the_parameter_and_lists_the_valid_values(shop):
    parameters = ["chart", "window", "shop", "k", "from_rank", "search", "cursor", "period"]
    refusals = {
        "chart=sale&window=all": (404, "chart", ["sales"]),
        "chart=sales&window=day": (404, "window", ["all", "hour"]),
        "window=all": (400, "chart", ["sales"]),
        "chart=sales": (400, "window", ["all", "hour"]),
        "chart=sales&window=all&shopp=fr": (400, "shopp", parameters),
        "chart=sales&window=all&shop=fr&shop=de": (400, "shop", None),
        "chart=sales&window=all&shop=" + "x" * 1025: (400, "shop", None),
        "chart=sales&window=all&shop=%ff": (400, None, None),
        "chart=sales&window=all&k=0": (400, "k", None),
        "chart=sales&window=all&k=1.5": (400, "k", None),
        "chart=sales&window=all&cursor=abc": (400, "cursor", None),
    }
    with serving(shop) as http:
        for query, expected in refusals.items():
            response = http.get(f"/v1/charts?{query}")
            assert (response.status_code, response.json()["field"], response.json().get("valid")) == expected
        assert "GET /v1/charts" in http.get("/v1/chart").json()["valid"]
        assert http.post("/v1/charts").status_code == 405
        assert chart(http).status_code == 503  # nothing is published, which is not an empty board


def test_paging_stays_on_one_version_in_any_worker_until_the_cursor_expires(shop, spark):
    put_boards(spark, shop, {"all": ITEMS, "fr": ITEMS})
    with serving(shop) as first, serving(shop) as second:
        page = chart(first, k=20)
        wait_for(lambda: shop.redis.keys(f"{shop.name}:pinned:*"), "the pinned copy")
        put_boards(spark, shop, {"all": ITEMS[::-1]}, NOON + 1)
        seen = items(page)
        start = page.json()["next_cursor"]
        for http in (second, first):
            page = chart(http, k=20, cursor=page.json()["next_cursor"])
            seen += items(page)
        assert (seen, page.json()["next_cursor"], page.json()["as_of"]) == (ITEMS, None, NOON)
        assert items(chart(second, k=1)) == ITEMS[-1:]
        assert chart(first, shop="fr", cursor=start).status_code == 400
        assert first.get("/v1/history", params=BOARD | {"cursor": start}).status_code == 400
        assert all(0 < shop.redis.ttl(key) <= 241 for key in shop.redis.keys(f"{shop.name}:pinned:*"))

    shop.define(LONG_BOARDS + "service: {cursor_life: 1s}")
    with serving(shop) as http:
        cursor = chart(http, k=20).json()["next_cursor"]
        wait_for(lambda: chart(http, cursor=cursor).status_code == 410, "the cursor to expire")


def test_an_etag_holds_until_the_board_changes_and_gzip_is_used_when_asked_for(shop, spark):
    put_boards(spark, shop, {"all": ITEMS})
    with serving(shop) as http:
        first = chart(http)
        assert first.headers["content-encoding"] == "gzip"
        assert first.headers["vary"] == "Accept-Encoding"
        assert first.headers["cache-control"].startswith("public, max-age=")
        for refusing in ("identity", "gzip;q=0"):
            plain = http.get(first.url, headers={"accept-encoding": refusing})
            assert (plain.headers.get("content-encoding"), plain.content) == (None, first.content)
        known = {"if-none-match": first.headers["etag"]}
        unchanged = http.get(first.url, headers=known)
        assert (unchanged.status_code, unchanged.content) == (304, b"")

        put_boards(spark, shop, {"all": ITEMS}, NOON + 1, fresh_for=-SECOND)
        changed = http.get(first.url, headers=known)
        assert (changed.json()["stale"], changed.headers["cache-control"]) == (True, "public, no-cache")


def test_only_reads_of_real_segments_reach_redis(shop, spark):
    put_boards(spark, shop, {"fr": ["a"], "de": ["a"]})
    before = set(shop.redis.keys(f"{shop.name}:*"))
    with serving(shop) as http:
        for n in range(200):
            chart(http, shop=f"made-up-{n}")
        chart(http, shop="fr")
        chart(http, shop="de", window="hour")  # empty, at a segment that is real
    assert set(shop.redis.keys(f"{shop.name}:*")) - before == {f"{shop.name}:reads"}
    assert shop.redis.smembers(f"{shop.name}:reads") == {
        f"{shop.name}:board:{{sales:all:fr}}",
        f"{shop.name}:board:{{sales:hour:de}}",
    }


def test_while_redis_is_frozen_down_or_emptied_known_boards_are_stale_and_others_503(shop, spark, tmp_path):
    def assert_served_from_memory():
        known = chart(http, shop="fr")
        other = chart(http, shop="de")
        assert (items(known), known.json()["stale"]) == (["a", "z"], True)
        rest = chart(http, shop="fr", cursor=chart(http, shop="fr", k=1).json()["next_cursor"])
        assert (items(rest), rest.json()["stale"]) == (["z"], True)
        assert (other.status_code, other.headers["retry-after"]) == (503, "2")
        assert str(redis.port) not in other.text

    with RedisServer(tmp_path) as redis, serving(shop, env={"HITPARADE_REDIS_URL": redis.url}) as http:
        put_boards(spark, shop, {"fr": ["a", "z"], "de": ["b"]}, url=redis.url)
        assert chart(http, shop="fr").json()["stale"] is False
        for n in range(1100):
            chart(http, shop=f"made-up-{n}")
        redis.process.send_signal(signal.SIGSTOP)
        assert_served_from_memory()
        redis.stop()
        assert_served_from_memory()
        assert (http.get("/healthz").status_code, http.get("/readyz").json()["redis"]) == (200, False)
        redis.start()
        assert_served_from_memory()
        put_boards(spark, shop, {"fr": ["c"]}, NOON + 1, url=redis.url)
        wait_for(lambda: items(chart(http, shop="fr")) == ["c"], "the new board")
        assert chart(http, shop="fr").json()["stale"] is False
