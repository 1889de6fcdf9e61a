"""The API for notebooks gives what the commands print."""

import subprocess
import sys
from datetime import UTC, datetime
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from hitparade import InputError
from hitparade.notebook import Charts
from support import twin
from support.archive import answer
from support.site import NOON, SHOP, iso, sale

END, EVENTS = next(twin.deliveries(seed=2, rounds=1))
ONE_ITEM_AN_ID = list({event["event_id"]: event for event in EVENTS}.values())
TABLE = pa.Table.from_pylist([e | {"ts": datetime.fromtimestamp(e["ts"], UTC)} for e in ONE_ITEM_AN_ID])


@pytest.mark.parametrize("kind", ["arrow", "pandas", "polars", "spark"])
def test_a_frame_of_each_kind_is_ranked_into_one_of_that_kind(site, spark, kind):
    site.define(twin.deployment_of("sales", "best"))
    spark.conf.set("spark.sql.session.timeZone", "Asia/Tokyo")
    make = {
        "arrow": pa.table,
        "pandas": pa.Table.to_pandas,
        "polars": pl.DataFrame,
        "spark": spark.createDataFrame,
    }
    frame = make[kind](TABLE)
    ranked = Charts(site.config).rank(frame, as_of=datetime.fromtimestamp(END, UTC))
    assert type(ranked) is type(frame)
    boards = {}
    for row in (ranked.toArrow() if kind == "spark" else pa.table(ranked)).to_pylist():
        key = tuple(filter(None, (row[name] for name in ("chart", "window", "shop", "shelf"))))
        boards.setdefault(key, []).append((row["item_id"], row["score"]))
    twin.assert_matches(boards, ONE_ITEM_AN_ID, END, ("sales", "best"))
    assert spark.conf.get("spark.sql.session.timeZone") == "Asia/Tokyo"


def test_a_catalog_is_a_frame_too_and_what_is_no_frame_is_refused(site, spark):
    charts = Charts(site.config)
    events = pd.DataFrame([sale("1", "a", 1.0), sale("2", "b", 2.0)])
    ranked = charts.rank(events, k=1, catalog=pd.DataFrame({"item_id": ["a"], "shop": ["de"]}))
    assert ranked.query("window == 'all'")[["shop", "item_id"]].values.tolist() == [["all", "b"], ["de", "a"]]
    with pytest.raises(InputError, match="not list"):
        charts.rank([1])
    with pytest.raises(InputError, match="has no column 'item_id' and 'ts'"):
        charts.rank(spark.range(1))


@pytest.mark.slow
def test_a_process_with_no_spark_starts_one_and_keeps_it_for_the_next_call(offline):
    code = """
import sys, pandas
from hitparade.notebook import Charts
for n in (1, 2):
    events = pandas.DataFrame({"item_id": [n], "amount": [n], "ts": [1e9]})
    print(Charts(sys.argv[1]).rank(events).loc[0, "item_id"])
"""
    done = subprocess.run([sys.executable, "-c", code, offline.config], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "1\n2\n"), done.stderr


def test_past_boards_a_history_and_movers_reach_back_before_a_dimension_was_added(site):
    site.define(SHOP.replace(" by: [shop],", "").replace("windows:", "windows:\n  day: {calendar: day}"))
    site.load([sale(1, "a", 5, shop="de"), sale(2, "b", 1, shop="fr")])
    site.hourly(NOON)
    site.define(SHOP.replace("windows:", "windows:\n  day: {calendar: day}"))
    site.load([sale(3, "b", "9.5", shop="fr")])
    site.hourly(NOON + 86_400)
    charts = Charts(site.config)

    def entries(frame, *columns):
        return list(frame[list(columns or ("item_id", "score"))].itertuples(index=False, name=None))

    assert entries(charts.board("sales", "all", at=iso(NOON + 5))) == [("a", 5), ("b", 1)]
    assert entries(charts.board("sales", "all", shop="FR")) == [("b", Decimal("10.5"))]
    assert entries(charts.board("sales", "day", period="previous"), "item_id", "is_final") == [
        ("b", True),
        ("a", True),
    ]
    boards = charts.boards("sales", "all")
    assert [(t.timestamp() - NOON, *rest) for t, *rest in entries(boards, "as_of", "shop", "item_id")] == [
        (0, "all", "a"), (0, "all", "b"), (86_400, "all", "b"), (86_400, "all", "a"),
    ]  # fmt: skip
    assert (
        len(charts.boards("sales", "all", last=1)) == len(charts.boards("sales", "all", end=iso(NOON))) == 2
    )
    (career,) = answer(site, "history", "b", "--chart", "sales", "--window", "all")
    history = Charts(site.config, frames=pl.DataFrame).history("b", "sales", "all")
    assert history["rank"].to_list() == [each["rank"] for each in career["ranks"]] == [2, 1]
    assert entries(charts.movers("sales", "all"), "item_id", "change") == [("b", 1), ("a", -1)]
    assert charts.history("nobody").empty
    assert charts.table("runs").to_pyarrow_dataset().count_rows() == 3
    with pytest.raises(InputError, match="unknown dimension 'shp'"):
        charts.board("sales", "all", shp="de")
