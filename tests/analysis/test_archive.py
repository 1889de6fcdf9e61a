"""The analysts' commands and readers on a lake that the jobs wrote, held to the plain-Python twin."""

import csv
import io
import re
from decimal import Decimal
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pytest
from deltalake import DeltaTable

from hitparade.schemas.tables import PUBLIC_TABLES, columns
from support import twin
from support.archive import EVENTS, LAST, ODD, TIMES, answer, stored_state
from support.site import iso

PAGE = (Path(__file__).parents[2] / "docs" / "analysts.md").read_text()


def example(heading, language):
    return re.search(rf"```{language}\n(.*?)```", PAGE.partition(f"# {heading}\n")[2], re.DOTALL)[1]


@pytest.mark.parametrize("as_of", TIMES)
def test_top_at_gives_the_boards_of_that_time(archive, as_of):
    expected = twin.boards(EVENTS, as_of)
    for key, words in {("sales", "ring", "us", "A"): ["shop=US", "shelf=A"], ("latest", "all"): []}.items():
        board = answer(archive, "top", *key[:2], *words, "--at", iso(as_of))
        assert [(entry["item_id"], entry["score"]) for entry in board["top"]] == expected[key]
        assert float(board["as_of"]) == as_of


def test_history_has_every_listing_of_the_item(archive):
    text = archive.run("history", "b", "--window", "ring", "--all", "--format", "csv").out
    found = [
        (row[0], tuple(filter(None, row[1:5])), int(row[5]), Decimal(row[7]))
        for row in list(csv.reader(io.StringIO(text)))[1:]
    ]
    expected = [
        (iso(as_of), key, rank, score)
        for as_of in TIMES
        for key, entries in twin.boards(EVENTS, as_of).items()
        for rank, (item, score) in enumerate(entries, 1)
        if key[1] == "ring" and item == "b"
    ]
    assert len(expected) > 5
    assert sorted(found) == sorted(expected)
    assert answer(archive, "history", ODD, "--window", "ring", "shop=us", "shelf=Q")[0]["peak_rank"] == 3


def test_explain_accounts_for_every_event(archive):
    found = answer(archive, "explain", "sales", "ring", ODD, "shop=us", "shelf=Q")
    assert {name: [event["event_id"] for event in x["latest"]] for name, x in found["events"].items()} == {
        "counted": ["counts", "counts too"],
        "arrived_later": ["late"],
        "duplicate": ["counts"],
        "where": ["viewed"],
        "null_value": ["free"],
        "other_place": ["unshelved", "abroad"],
        "before_window": ["old"],
        "after_window": ["on the dot"],
    }
    assert (found["as_of"], found["rank"], found["score"]) == (LAST, 3, 7.5)
    assert found["above"] == {"rank": 2, "item_id": "rush", "score": 12, "gap": 4.5}
    assert found["below"] == {"rank": 4, "item_id": "zeal", "score": 7.5, "gap": 0}


def test_explain_takes_a_trending_score_apart(archive):
    found = answer(archive, "explain", "sales", "trend", "rush", "shelf=Q", "--as-of", iso(LAST + 60))
    terms = {name: float(number) for name, number in found["terms"].items()}
    assert terms["fast_sum"] == pytest.approx(sum(3 * 2 ** (-age / 1800) for age in range(70, 74)))
    expected = terms["market"] * terms["usual_rate"]
    by_formula = (terms["rate_now"] - expected) / (expected + terms["floor"]) ** 0.5
    assert float(found["score"]) == pytest.approx(by_formula, abs=1e-6)
    assert found["events"]["counted"]["count"] == 4


def test_backtest_lists_what_would_differ_and_changes_nothing(archive, tmp_path):
    other = tmp_path / "other.yaml"
    other.write_text(
        "name: other\n" + twin.DEPLOYMENT.replace("best: {max: points", "best: {max: points + 1")
    )
    before = stored_state(archive)
    found = answer(archive, "backtest", other, "--as-of", iso(TIMES[0]))
    assert stored_state(archive) == before
    expected = [
        (key, item, rank, rank, score, score + 1)
        for key, entries in twin.boards(EVENTS, TIMES[0]).items()
        for rank, (item, score) in enumerate(entries, 1)
        if key[0] == "best"
    ]
    changes = [list(change.values()) for change in found["changes"]]
    assert sorted(((*c[:2], *c[2].values()), *c[3:]) for c in changes) == sorted(expected)
    assert [(each["chart"], each["window"]) for each in found["summary"]] == [
        ("best", window) for window in ("all", "ring", "day")
    ]
    assert sum(each["rescored"] for each in found["summary"]) == len(expected) > 10


def test_backtest_of_the_same_boards_or_of_another_type(archive, tmp_path):
    assert answer(archive, "backtest", archive.config)["changes"] == []
    other = tmp_path / "other.yaml"
    other.write_text(archive.config.read_text().replace("points: integer", "points: decimal"))
    result = archive.attempt("backtest", other)
    assert (result.status, "holds 'points' as integer" in result.err) == (2, True)


@pytest.mark.parametrize("name", PUBLIC_TABLES)
def test_every_reader_sees_the_same_table(archive, name):
    path = archive.lake.path(name)
    table = DeltaTable(path)
    names = [column.name for column in columns(name, archive.deployment)]
    rows = archive.rows(name)
    assert all(field.metadata["comment"] for field in table.schema().fields)
    in_pandas = table.to_pandas(engine="datafusion")
    in_polars = pl.read_delta(path)
    in_duckdb = duckdb.connect().from_arrow(table.to_pyarrow_dataset()).to_arrow_table()
    assert list(in_pandas.columns) == in_polars.columns == in_duckdb.column_names == names
    assert len(in_pandas) == len(rows)
    for read in (in_polars.to_dicts(), in_duckdb.to_pylist()):
        assert all(row in rows for row in read[:: len(read) // 50 + 1])
        assert len(read) == len(rows)


def test_the_pages_examples_count_what_the_boards_count(archive, spark):
    names = {}
    code = example("Opening the tables", "python")
    exec(code.replace("~/.hitparade/lake/appstore", str(archive.lake.folder)), names)
    expected = twin.boards(EVENTS, LAST)["latest", "all"]
    in_pandas = names["in_pandas"]
    in_polars = names["in_polars"].to_pandas()
    for frame in (in_pandas, in_polars):
        is_board = (
            (frame.chart == "latest") & (frame.window == "all") & (frame.as_of == pd.Timestamp(iso(LAST)))
        )
        assert (
            frame[is_board].sort_values("rank")[["item_id", "score"]].to_records(False).tolist() == expected
        )

    first = {}
    for event in sorted(EVENTS, key=lambda event: event["ts"]):
        first.setdefault(event["event_id"], event)
    counted = sorted((e["event_id"], e["item_id"]) for e in first.values() if e["ts"] < LAST)
    query = example("The events that counted", "sql")
    assert sorted(names["db"].sql(query).select("event_id", "item_id").fetchall()) == counted

    before = stored_state(archive)
    for statement in archive.run("ddl", "--database", "registered").out.split(";")[:-1] * 2:
        spark.sql(statement)
    try:
        spark.catalog.setCurrentDatabase("registered")
        assert {row.tableName for row in spark.sql("SHOW TABLES").collect()} >= {*PUBLIC_TABLES}
        assert spark.table("runs").schema["run"].metadata["comment"] == "1, 2, 3 and so on"
        assert sorted(spark.sql(query).select("event_id", "item_id").collect()) == counted
    finally:
        spark.catalog.setCurrentDatabase("default")
        spark.sql("DROP DATABASE registered CASCADE")
    assert stored_state(archive) == before
