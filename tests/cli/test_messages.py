"""A user's mistake or a server that is down gives one clear message, and no stack trace."""

import json
import socket
import subprocess
import sys

import pytest

from support.site import NOON, SHOP, sale


def assert_one_message(result, status, text):
    errors = [
        line for line in result.err.splitlines() if not line.endswith("...") and not line.startswith(" ")
    ]
    assert (result.status, result.out, len(errors)) == (status, "", 1), result.err
    assert errors[0].startswith("error: ")
    assert text in errors[0]


@pytest.fixture
def closed_port():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]


@pytest.mark.parametrize(
    ("words", "status", "text"),
    [
        (["rank", "nowhere.csv"], 2, "nowhere.csv: no such file or folder"),
        (["load", "nowhere.csv"], 2, "nowhere.csv: no such file or folder"),
        (["send", "nowhere.csv"], 2, "nowhere.csv: no such file or folder"),
        (["rank", "x", "--as-of", "noon"], 2, "'noon' is not an ISO 8601 time"),
        (["batch", "hourly", "--as-of", "2999-01-01"], 2, "is in the future"),
        (["top", "sale", "all"], 2, "unknown chart 'sale'; did you mean 'sales'?"),
        (["top", "sales", "our"], 2, "unknown window 'our'; did you mean 'hour'?"),
        (
            ["top", "sales", "all", "-k", "3", "shops=us"],
            2,
            "unknown dimension 'shops'; did you mean 'shop'?",
        ),
        (["top", "sales", "all", "us"], 2, "'us' is not DIMENSION=VALUE"),
        (["top", "sales", "all"], 1, "Run `hitparade up`"),
        (["stream"], 1, "Run `hitparade up`"),
        (["demo"], 2, "only with a preset"),
    ],
)
def test_a_mistake(offline, words, status, text):
    assert_one_message(offline.attempt(*words), status, text)


@pytest.mark.parametrize(
    "words", [["top", "sales", "all"], ["export"], ["batch", "hourly"], ["stream", "--once"]]
)
def test_redis_down(offline, closed_port, monkeypatch, words):
    monkeypatch.setenv("HITPARADE_REDIS_URL", f"redis://user:secret@127.0.0.1:{closed_port}")
    assert_one_message(
        offline.attempt(*words), 1, f"Redis at redis://user:***@127.0.0.1:{closed_port} does not answer"
    )


def test_kafka_down(site, closed_port, monkeypatch):
    monkeypatch.setenv("HITPARADE_KAFKA", f"127.0.0.1:{closed_port}")
    for words in (["send", site.file([sale(1, "a", 1)])], ["stream", "--once"]):
        assert_one_message(site.attempt(*words), 1, f"Kafka at 127.0.0.1:{closed_port} does not answer")
    status = json.loads(site.run("status", "--format", "json").out)
    assert (status["redis_up"], status["kafka_up"]) == (True, False)


@pytest.mark.parametrize(
    ("content", "text"),
    [
        ("item_id,ts,amount\na,never,1\n", "no row could be read"),
        (f"item_id,ts,price\na,{NOON},1\n", "columns that no file has: shop, amount"),
    ],
)
def test_a_file_that_can_make_no_board_is_refused_and_not_stored(spark, offline, content, text):
    assert_one_message(offline.attempt("load", offline.file(content)), 2, text)
    assert offline.rows("events") == []


def test_send_refuses_only_a_file_that_surely_makes_no_board(site):
    file = site.file(f"item_id,ts,shop\na,{NOON},us\n")
    assert_one_message(site.attempt("send", file), 2, "columns that no file has: amount")
    site.define(SHOP.replace("sum: amount", "sum: 'coalesce(amount, 1)'"))
    assert "no file has: amount" in site.run("send", file).err


def test_a_missing_column_is_a_warning_while_some_chart_has_events(spark, offline):
    assert "no file has: shop" in offline.run("rank", offline.file(f"item_id,ts,amount\na,{NOON},1\n")).err


@pytest.mark.parametrize(
    "words", [["--help"], ["status"], ["top", "sales", "all"], ["export"], ["rank", "x", "-c", "bad"]]
)
def test_quick_commands_import_nothing_heavy(offline, words):
    (offline.folder / "bad").write_text(f"name: bad\nchart: x\n{SHOP}")
    command = [sys.executable, "-X", "importtime", "-m", "hitparade", "-c", offline.config, *words]
    imports = subprocess.run(command, cwd=offline.folder, capture_output=True, text=True, check=False).stderr
    modules = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "hitparade.cli.main" in modules
    assert modules.isdisjoint({"pyspark", "py4j", "pyarrow", "pandas", "numpy", "kafka", "deltalake"})
