"""The rules of `history` and `top --at`, on snapshots that are written here row by row."""

import subprocess
import sys
from decimal import Decimal

import pytest

from hitparade.core.clock import SECOND, to_datetime
from hitparade.lake.runs import Run, read_runs, record_run
from hitparade.schemas.marks import Mark
from support.archive import answer
from support.site import NOON, SHOP, iso

HOUR = 3600


def store(site, hour, *items, window="all", only=None, recorded=True, **columns):
    lake = site.lake
    as_of = (NOON + hour * HOUR) * SECOND
    definition = site.deployment.definition
    board = {"as_of": to_datetime(as_of), "chart": "sales", "window": window, "shop": "all"}
    board |= {"is_final": False, "definition": definition} | columns
    rows = [board | {"rank": n, "item_id": x, "score": Decimal(10 - n)} for n, x in enumerate(items, 1)]
    if rows:
        lake.add_rows("snapshots", rows)
    if recorded:
        record_run(lake, Run(len(read_runs(lake)) + 1, Mark(as_of, 1, 0), definition, None, only))


def ranks(site, *words):
    found = answer(site, "history", *words)
    return [(c["window"], *c["dimensions"].values(), [x["rank"] for x in c["ranks"]]) for c in found]


def top_at(site, seconds, *words):
    board = answer(site, "top", "sales", *(words or ["all"]), "--at", iso(NOON + seconds))
    return board["as_of"] - NOON, [entry["item_id"] for entry in board["top"]]


@pytest.fixture
def career(offline):
    store(offline, 0, "b", "a")
    store(offline, 3, "a", "b")
    store(offline, 1, "a", "b")
    store(offline, 4)
    store(offline, 6, "b", "c", "a")
    return offline


def test_the_peak_and_the_time_on_the_chart(career):
    (found,) = answer(career, "history", " a ")
    assert (found["peak_rank"], found["peak_at"], found["first_at"]) == (1, NOON + HOUR, NOON)
    assert (found["snapshots"], found["seconds_on_chart"]) == (4, 4 * HOUR)
    assert career.run("history", "a", "-k", 4).out.splitlines() == [
        "sales  all  shop=all",
        "peak 1, first at 2025-01-01T13:00:00Z; on the chart for 4h, in 4 of 5 snapshots",
        "  as_of                 rank  move  score",
        "  2025-01-01T13:00:00Z     1    +1      9",
        "  2025-01-01T15:00:00Z     1     =      9",
        "  2025-01-01T16:00:00Z     -   out",
        "  2025-01-01T18:00:00Z     3    in      7",
        "  and 1 earlier (-k shows them)",
    ]


def test_from_and_to_include_their_snapshots(career):
    words = ("history", "a", "--from", iso(NOON + HOUR), "--to", iso(NOON + 3 * HOUR))
    assert answer(career, *words)[0]["seconds_on_chart"] == 2 * HOUR
    assert career.run(*words, "--format", "csv").out.splitlines() == [
        "as_of,chart,window,shop,rank,item_id,score,is_final",
        "2025-01-01T13:00:00+00:00,sales,all,all,1,a,9,false",
        "2025-01-01T15:00:00+00:00,sales,all,all,1,a,9,false",
    ]
    assert answer(career, "history", "a", "--from", "2030-01-01") == []


def test_top_takes_the_last_snapshot_even_an_empty_one(career):
    assert top_at(career, HOUR - 1) == (0, ["b", "a"])
    result = career.attempt("top", "sales", "all", "--at", iso(NOON - 1))
    assert (result.status, "later, as of 2025-01-01T12:00:00Z" in result.err) == (2, True)
    assert top_at(career, HOUR) == (HOUR, ["a", "b"])
    assert top_at(career, 5 * HOUR) == (4 * HOUR, [])
    assert (
        "snapshot, as of 2025-01-01T18:00:00Z" in career.run("top", "sales", "all", "--at", "2030-01-01").out
    )


def test_rows_of_a_killed_run_and_runs_of_another_window_are_no_snapshot(offline):
    store(offline, 0, "a")
    store(offline, 1, "b", "a", recorded=False)
    store(offline, 2, "c", window="hour", only="hour")
    assert top_at(offline, 2 * HOUR) == (0, ["a"])
    assert top_at(offline, 2 * HOUR, "hour") == (2 * HOUR, ["c"])
    store(offline, 3, "a")
    assert ranks(offline, "a") == [("all", "all", [1, 1])]


def test_only_the_files_that_can_match_are_opened(offline):
    store(offline, 0, "a")
    store(offline, 1, "a", window="hour", recorded=False)
    store(offline, 1, "a", chart="returns", recorded=False)
    store(offline, 2, "a")
    for file in (offline.lake.folder / "snapshots").glob("*.parquet"):
        file.write_text("not to be read")
    store(offline, 1, "b", "a")
    assert top_at(offline, HOUR) == (HOUR, ["b", "a"])
    hour = iso(NOON + HOUR)
    assert ranks(offline, "a", "--window", "all", "--from", hour, "--to", hour) == [("all", "all", [2])]
    assert offline.attempt("history", "a").status == 1


def test_filters(offline):
    store(offline, 0, "b", "a", shop="ad", recorded=False)
    store(offline, 0, "a", shop="o'k", recorded=False)
    store(offline, 0, "c", "b", "a", window="hour", recorded=False)
    store(offline, 0, "a", "d")
    assert ranks(offline, "a") == [("all", "all", [1]), ("hour", "all", [3])]
    assert ranks(offline, "a", "--chart", "sales", "shop=O'K") == [("all", "o'k", [1])]
    every = [("all", "all", [1]), ("all", "ad", [2]), ("all", "o'k", [1])]
    assert ranks(offline, "a", "--all", "--window", "all") == every
    assert ranks(offline, "x' OR 'a' = 'a") == ranks(offline, "a\\") == []
    assert "Add --all" in offline.run("history", "nobody").out


def test_a_board_is_followed_across_a_gained_and_a_lost_dimension(offline):
    store(offline, 0, "a", shop="us", recorded=False)
    store(offline, 0, "b", "a")
    offline.define(SHOP.replace("shop", "aisle"))
    assert ranks(offline, "a") == ranks(offline, "a", "--all") == [("all", "all", [2])]
    assert ranks(offline, "a", "aisle=7") == []
    store(offline, 1, "a", aisle="all")
    assert ranks(offline, "a") == [("all", "all", [2, 1])]
    assert "another definition" in offline.run("history", "a").err


@pytest.mark.parametrize(
    ("words", "text"),
    [
        (["history", "a", "--chart", "sale"], "did you mean 'sales'?"),
        (["history", "a", "--window", "our"], "did you mean 'hour'?"),
        (["history", "a", "shops=us"], "did you mean 'shop'?"),
        (["history", " "], "from 1 to 1,024 characters"),
        (["history", "\udcff"], "not UTF-8"),
        (["history", "a", "--from", "2025-01-02", "--to", "2025-01-01"], "--from is after --to"),
        (["top", "sales", "all", "--at", "noon"], "--at: 'noon' is not an ISO 8601 time"),
        (["top", "sales", "all", "--at", "0001-01-01T00:00+09:00"], "outside the years"),
        (["explain", "sales", "all", "a", "-k", "10001"], "10,000 at most"),
        (["backtest", "nowhere.yaml"], "no such deployment file"),
        (["ddl", "--database", "a;b"], "letters, digits and _"),
    ],
)
def test_a_mistake(offline, words, text):
    result = offline.attempt(*words)
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)
    assert text in result.err


@pytest.mark.parametrize(
    "command",
    ["history a", "top sales all --at 2025-01-01", "explain sales all a", "backtest appstore", "ddl"],
)
def test_reading_creates_no_table(offline, command):
    result = offline.attempt(*command.split())
    assert (result.status, "holds no tables" in result.err) == (1, True)
    assert not offline.home.folder.exists()


@pytest.mark.parametrize("command", ["history a", "top sales all --at 2030-01-01"])
def test_no_spark_is_imported(offline, command):
    store(offline, 0, "a")
    words = [sys.executable, "-X", "importtime", "-m", "hitparade", "-c", offline.config, *command.split()]
    imports = subprocess.run(words, capture_output=True, text=True, check=True).stderr
    modules = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "deltalake" in modules
    assert modules.isdisjoint({"pyspark", "py4j", "pandas"})
