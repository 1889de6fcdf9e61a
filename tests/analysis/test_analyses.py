"""`explain` and `backtest` on every kind of chart and window. Each call is several Spark jobs."""

import csv
import io
from decimal import Decimal

import pytest

from support import twin
from support.archive import EVENTS, LAST, LATE, ODD, TIMES, answer, build_archive
from support.site import NOON, SHOP, iso, sale

pytestmark = pytest.mark.release


@pytest.fixture(scope="module")
def _archive(spark, stack, tmp_path_factory):
    return build_archive(spark, stack, tmp_path_factory.mktemp("slow"))


@pytest.fixture
def archive(_archive, site):
    return _archive


@pytest.mark.parametrize(
    ("key", "as_of"),
    [
        (("sales", "day", "all", "A"), TIMES[0]),
        (("sales", "hot", "us", "A"), LAST),
        (("sales", "trend", "all", "A"), LAST + 60),
        (("best", "ring", "us"), LAST + 1500),
        (("worst", "ring"), LAST),
        (("latest", "week"), TIMES[0] - 1),
    ],
    ids=lambda value: "-".join(value) if isinstance(value, tuple) else "",
)
def test_explain_agrees_with_the_twin(archive, key, as_of):
    entries = twin.boards(EVENTS if as_of in TIMES else [*EVENTS, *LATE], as_of)[key]
    words = [f"{name}={value}" for name, value in zip(("shop", "shelf"), key[2:], strict=False)]
    found = answer(archive, "explain", *key[:2], entries[-1][0], *words, "--as-of", iso(as_of), "-k", 1000)
    assert found["rank"] == found["entries"] == len(entries)
    assert float(found["score"]) == pytest.approx(float(entries[-1][1]), abs=2e-6)
    own = [event for event in EVENTS if event["item_id"] == entries[-1][0]]
    assert sum(group["count"] for group in found["events"].values()) == len(own)
    counted = {event["event_id"]: event["value"] for event in found["events"]["counted"]["latest"]}
    if key[0] != "sales":
        assert counted[found["set_by"]["event_id"]] == found["score"]
    elif key[1] not in twin.FADING:
        assert sum(counted.values()) == found["score"]


@pytest.mark.parametrize(
    ("window", "item", "text"),
    [
        (
            "ring",
            "small",
            "it scores 0.05, and the board ends at number 4.\nIt is 7.45 behind number 4, zeal",
        ),
        ("ring", "refund", "its score of -4 is not above zero"),
        ("hot", "small", f"its score of {0.05 * 2 ** (-1 / 60):.6f} is below min_score, 0.1"),
        ("trend", "whale", f"but {2 ** (-1 / 30):.5f} recent events are below min_events, 2"),
        ("all", "a", "none of its events counts here"),
        ("all", "nobody", "the log has no event of it"),
    ],
)
def test_why_an_item_is_absent(archive, window, item, text):
    result = archive.run("explain", "sales", window, item, "shop=us", "shelf=Q")
    assert f"{item} is not on the board: " in result.out
    assert text in result.out
    assert "This agrees with the exact board in Redis." in result.err


def test_a_failed_expression_in_text_that_cannot_steer_a_terminal(archive, monkeypatch):
    monkeypatch.setenv("HITPARADE_LAKE", str(archive.home.lake))
    monkeypatch.setenv("HITPARADE_HOME", str(archive.folder / "no servers"))
    result = archive.run("explain", "share", "all", ODD)
    assert "1 event left out: `12 div points` fails\n" in result.out
    assert "\x1b" not in result.out
    assert "This agrees with the snapshot." in result.err


def test_explain_follows_the_live_board_and_tells_when_a_board_is_off(site):
    site.send([sale(1, "a", 2), sale(2, "b", 3)])
    site.stream(NOON)
    site.load([sale(3, "a", 5)])
    result = site.run("explain", "sales", "hour", "a")
    assert "a is number 2 of 2, with a score of 2.\nIt is 1 behind number 1, b" in result.out
    assert "This agrees with the live board in Redis." in result.err
    (key,) = site.redis.keys(f"{site.name}:board:*hour*")
    site.redis.hset(key, "top", '[[1,"a","4"],[2,"b","3"]]')
    assert "in Redis has it at number 1 with 4." in site.run("explain", "sales", "hour", "a").err


def test_backtest_across_a_lost_dimension_a_new_field_and_a_new_chart(site):
    site.define(SHOP.replace("top: 3", "top: 2, windows: [all]"))
    site.load(
        [sale(1, "a", 9, shop="us"), sale(2, "b", 5), sale(2, "b", 5), sale(3, "c", 0), sale(4, "c", 1)]
    )
    other = site.file(
        "name: other\nfields: {amount: decimal, tip: decimal}\nwindows: {all: {all_time: true}}\n"
        "charts: {sales: {sum: 45 / amount, top: 2}, tips: {sum: 'coalesce(tip, 1)', top: 1}}"
    )
    result = site.run("backtest", other, "--format", "csv")
    assert list(csv.reader(io.StringIO(result.out))) == [
        ["chart", "window", "shop", "item_id", "rank", "other_rank", "score", "other_score"],
        ["sales", "all", "all", "c", "", "1", "", "45"],
        ["sales", "all", "all", "a", "1", "", "9", ""],
        ["sales", "all", "all", "b", "2", "2", "5", "9"],
        ["tips", "all", "", "c", "", "1", "", "2"],
        ["sales", "all", "us", "a", "1", "", "9", ""],
    ]
    assert "no field 'tip'" in result.err
    assert "sales leaves out 1 event" in result.err
    lines = [" ".join(line.split()) for line in site.run("backtest", other, "-k", 1).out.splitlines()]
    assert {"sales all 2 2 1 2 0 0", "none -> 1 c none -> 45", "1 -> none a 9 -> none"} <= set(lines)


def test_each_side_of_a_backtest_has_its_own_time_zone(site):
    site.define("windows: {all: {all_time: true}}\ncharts: {clock: {max: hour(ts)}}")
    site.load([sale(1, "a", 1)])
    other = site.file(site.config.read_text() + "\ntimezone: Asia/Tokyo")
    (change,) = answer(site, "backtest", other)["changes"]
    assert (change["score"], change["other_score"]) == (Decimal(11), Decimal(20))


def test_tables_register_from_a_folder_of_any_name(site, spark, monkeypatch):
    monkeypatch.setenv("HITPARADE_LAKE", str(site.folder / "it's; a $lake é"))
    site.load([sale(1, "a", 1)])
    for statement in site.run("ddl").out.split(";")[:-1]:
        spark.sql(statement)
    assert [row.item_id for row in spark.table(f"{site.name}.events").collect()] == ["a"]
