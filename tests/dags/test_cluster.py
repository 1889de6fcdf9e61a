"""The hourly DAG on a standalone Spark cluster of one worker."""

import json

import pytest

from support.site import NOON, SHOP, sale
from support.spark_cluster import SETTINGS, spark_cluster

pytestmark = pytest.mark.release


@pytest.fixture
def master(tmp_path, monkeypatch):
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    with spark_cluster(tmp_path, cores=2) as (url, _):
        yield url


def test_the_hourly_dag_runs_on_a_cluster(site, master, run_dag):
    site.define(
        f"{SHOP}spark: {json.dumps(SETTINGS)}\nairflow: {{retries: 0, spark_submit: {{master: '{master}'}}}}"
    )
    site.load([sale(1, "a", 1), sale(2, "b", 2), sale(3, "a", 5, NOON + 60)])
    run = run_dag(site, "hourly", NOON + 600)
    assert run[:3] == ("success", {"exact_boards": ("success", 1)}, {"snapshots", "reconciliations"})
    assert (site.scores(), site.top("sales", "all")["as_of"]) == ({"b": 2, "a": 1}, NOON)
    rows = {(r["as_of"].timestamp(), r["rank"], r["item_id"]) for r in site.rows("snapshots")}
    assert rows == {(NOON, 1, "b"), (NOON, 2, "a")}
    assert any("Finished task" in log.read_text() for log in site.folder.glob("work/app-*/*/stderr"))
