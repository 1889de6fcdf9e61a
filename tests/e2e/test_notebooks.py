"""The notebooks, run in a real kernel on three hours of an app store with one launch."""

import ast
from collections import Counter
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from hitparade.config.loader import CONF
from hitparade.core.clock import HOUR, MINUTE, SECOND
from hitparade.devstack.demo.traffic import AppLaunch, Traffic
from support.archive import answer, in_home
from support.site import NOON, Site, iso

pytestmark = pytest.mark.release

NOTEBOOKS = Path(__file__).parents[2] / "notebooks"
HOURS = [NOON, NOON + 3600, NOON + 7200]
LAUNCH = AppLaunch("rocket", "games", NOON * SECOND + 25 * MINUTE, 900, 20 * MINUTE)
TRAFFIC = Traffic(1, 200, 0.3, [LAUNCH])
ARRIVED = [
    TRAFFIC.between(end * SECOND - hours * HOUR, end * SECOND).to_pylist()
    for end, hours in zip(HOURS, (3, 1, 1), strict=True)
]


@pytest.fixture(scope="module")
def store(spark, stack, tmp_path_factory):
    preset = (CONF / "appstore.yaml").read_text().replace("name: appstore", "")
    site = Site("appstore", tmp_path_factory.mktemp("notebooks"), stack, preset)
    with in_home(spark, stack):
        for as_of, events in zip(HOURS, ARRIVED, strict=True):
            # The first snapshot is from before the charts had the dimension `category`.
            site.define(preset.replace("[country, category]", "[country]") if as_of == NOON else preset)
            site.load(events)
            if as_of != NOON:
                site.stream(as_of)
            site.hourly(as_of)
    return site


@pytest.fixture(autouse=True)
def environment(site, tmp_path, monkeypatch):
    """`site` points the commands and the kernels at the shared home."""
    for variable in ("JUPYTER_RUNTIME_DIR", "IPYTHONDIR"):
        monkeypatch.setenv(variable, str(tmp_path / variable))
    monkeypatch.delenv("MPLBACKEND", raising=False)


def execute(name, result, plots):
    """Returns the value that the expression `result` has after the last cell."""
    notebook = nbformat.read(NOTEBOOKS / f"{name}.ipynb", as_version=4)
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in notebook.cells)
    last = f"import sys; assert 'pyspark' not in sys.modules; print(repr({result}))"
    notebook.cells.append(nbformat.v4.new_code_cell(last))
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": NOTEBOOKS}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert [output.text for output in outputs if output.get("name") == "stderr"] == []
    assert sum("image/png" in output.get("data", {}) for output in outputs) == plots
    return ast.literal_eval(outputs[-1].text)


def test_chart_history(store):
    result = "(list(leaders.index), len(ranks), moved['change'].to_dict())"
    leaders, snapshots, moves = execute("chart_history", result, plots=2)
    before, now = (
        {
            entry["item_id"]: entry["rank"]
            for entry in answer(store, "top", "free", "daily", "--at", iso(t))["top"]
        }
        for t in HOURS[-2:]
    )
    assert (leaders, leaders[0], snapshots) == (list(now)[:10], "rocket", 3)
    assert len(moves) > 3
    assert moves == {item: before[item] - now[item] for item in moves}


def test_live_against_exact(store):
    result = "(compared['live_overlap'].tolist(), fates.sum().to_dict())"
    overlaps, fates = execute("live_against_exact", result, plots=2)
    ids = [event["event_id"] for events in ARRIVED for event in events]
    assert overlaps == [1, 1]
    assert fates == {"counted": len(set(ids)), "duplicates": len(ids) - len(set(ids)), "quarantined": 0}


def test_launch(store):
    store.hourly(HOURS[1])  # takes in the late events, as the notebook does
    rows = "curve.with_columns(pl.col('as_of').dt.epoch('s')).rows()"
    item, curve = execute("launch", f"(item, {rows})", plots=1)
    assert item == "rocket"
    (career,) = answer(store, "history", "rocket", "--chart", "free", "--window", "trending")
    scores = {as_of: score for as_of, _, score in curve}
    for listing in career["ranks"]:
        assert scores[listing["as_of"]] == pytest.approx(float(listing["score"]), abs=1e-5)
    times = {e["event_id"]: e["ts"] for events in ARRIVED for e in events if e["app_id"] == "rocket"}
    minutes = Counter(ts // 60_000 * 60 + 60 for ts in times.values())
    assert {as_of: count for as_of, count, _ in curve if count} == minutes
