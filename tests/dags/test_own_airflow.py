"""A team's own Airflow: an old one, with the Spark provider, and with only the client of hitparade."""

import json
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from support.dag_folder import airflow_environment
from support.environments import ROOT, environment_with
from support.site import NOON, SHOP, iso, sale

pytestmark = pytest.mark.release


@pytest.mark.parametrize("version", ["3.0.6", "3.1.8"])
def test_hourly_charts_come_from_a_folder_with_no_kafka_and_no_stream(site, tmp_path, version):
    packages = [f"apache-airflow=={version}", "apache-airflow-providers-apache-spark"]
    if version.startswith("3.0"):
        packages.append("fastapi==0.116.1")  # Its own API refuses every task under a later one.
    python, installed = environment_with(
        tmp_path / "env", *packages, f"{ROOT / 'packaging' / 'client'}[dags]"
    )
    assert not installed & {"pyspark", "deltalake", "great-expectations", "kafka-python"}
    assert "pyspark-client" in installed

    (site.folder / "landing").mkdir()
    site.file([sale(1, "a", 1), sale(2, "b", 2)], "landing/sales.jsonl")
    settings = {
        "program": str(Path(sys.executable).with_name("hitparade")),
        "env": {"HITPARADE_LAKE": str(site.home.lake), "HITPARADE_HOME": str(tmp_path / "no servers")},
        "connections": {"redis": "charts"},
        "retries": 0,
    }
    site.define(f"{SHOP}source: {{folder: landing}}\nairflow: {json.dumps(settings)}")
    (dags := tmp_path / "dags").mkdir()
    (dags / "shop.py").write_text(
        f"from hitparade.dags import airflow_dags\nairflow_dags({str(site.config)!r})\n"
    )
    redis = {"conn_type": "redis", "host": "127.0.0.1", "port": urlsplit(site.home.redis_url).port}
    variables = airflow_environment(dags, tmp_path / "airflow") | {"AIRFLOW_CONN_CHARTS": json.dumps(redis)}
    variables.pop("PYTHONPATH", None)

    def airflow(*words):
        done = subprocess.run(
            [python, "-m", "airflow", *words], env=variables, capture_output=True, text=True
        )
        assert done.returncode == 0, (done.stdout + done.stderr)[-4000:]
        return done.stdout

    airflow("db", "migrate")
    airflow("dags", "reserialize")
    listed = airflow("dags", "list", "--output", "plain")
    assert [kind in listed for kind in ("_hourly", "_nightly", "_watchdog")] == [True] * 3, listed
    airflow("dags", "test", f"hitparade_{site.name}_hourly", iso(NOON + 60))
    assert (site.scores(), site.top("sales", "all")["as_of"]) == ({"b": 2, "a": 1}, NOON)
