"""One parse of the presets, a tuned deployment and some bad ones."""

import shlex

import pytest

from hitparade.cli.options.parser import build_parser
from hitparade.config.loader import presets
from support.dag_folder import DAGS, parse_dags
from support.site import SHOP

KINDS = ("hourly", "nightly", "watchdog")
FILES = {
    "a {{ tuned }} one.yaml": """name: tuned
timezone: Asia/Kolkata
airflow: {owner: charts, start: 2025-01-01T09:00, catchup: true, nightly_at: "02:15", retries: 5,
  pool: spark, queue: big, connections: {redis: charts},
  retry_delay: 30s, timeouts: {hourly: 20m}, on_failure: "pprint:pprint", spark_submit: {master: yarn}}""",
    "b.yml": "name: tuned",
    "typo.yaml": "name: typo\nairflow: {retrys: 1}",
    "callback.yaml": "name: callback\nairflow: {on_failure: 'pprint:page'}",
    "masters.yaml": "name: masters\nspark: {spark.master: local}\nairflow: {spark_submit: {master: yarn}}",
}


@pytest.fixture(scope="module")
def parsed(tmp_path_factory):
    files = tmp_path_factory.mktemp("deployments")
    empty = tmp_path_factory.mktemp("empty")
    for name, text in FILES.items():
        (files / name).write_text(text + SHOP)
    return parse_dags(DAGS, tmp_path_factory.mktemp("parse"), *presets(), files, empty, "missing.yaml")


def test_each_good_deployment_has_three_dags(parsed):
    names = [*presets(), "tuned"]
    assert set(parsed["dags"]) == {f"hitparade_{name}_{kind}" for name in names for kind in KINDS}


def test_parsing_imports_no_engine_and_opens_no_connection(parsed):
    assert parsed["effects"] == []
    assert {"airflow", "hitparade"} <= set(parsed["modules"])
    assert not {"pyspark", "delta", "deltalake", "great_expectations", "kafka", "redis"} & {
        *parsed["modules"]
    }


def test_every_dag_keeps_the_policy(parsed):
    for dag_id, dag in parsed["dags"].items():
        start, end = dag["interval"]
        assert start < end, dag_id
        assert (dag["max_active_runs"], "hitparade" in dag["tags"]) == (1, True), dag_id
        assert dag["tasks"], dag_id
        for task in dag["tasks"].values():
            assert task["owner"] != "airflow", dag_id
            assert task["retries"] >= 1, dag_id
            assert task["timeout"], dag_id
            assert task["callbacks"][0] == "log_failure", dag_id


def test_every_runbook_gives_a_command_that_exists(parsed):
    for dag_id, dag in parsed["dags"].items():
        (line,) = [line for line in dag["runbook"].splitlines() if line.startswith("    hitparade ")]
        config = build_parser().parse_args(shlex.split(line)[1:]).config
        assert config in presets() or config.endswith("/a {{ tuned }} one.yaml"), dag_id


def test_upkeep_follows_the_audit_and_tables_are_assets(parsed):
    hourly, nightly, _ = (parsed["dags"][f"hitparade_appstore_{kind}"] for kind in KINDS)
    assert (hourly["params"], nightly["params"]) == ({"force": False}, {"force": False, "full": False})
    assert "hitparade.appstore.snapshots" in hourly["tasks"]["exact_boards"]["assets"]
    assert "hitparade.appstore.totals" in nightly["tasks"]["audit"]["assets"]
    assert nightly["tasks"]["upkeep"]["after"] == ["audit"]


def test_the_deployment_sets_schedules_in_its_own_time_zone(parsed):
    hourly, nightly, watchdog = (parsed["dags"][f"hitparade_tuned_{kind}"] for kind in KINDS)
    assert hourly["interval"] == ["2025-06-10T10:30:00+00:00", "2025-06-10T11:30:00+00:00"]
    assert nightly["interval"] == ["2025-06-08T20:45:00+00:00", "2025-06-09T20:45:00+00:00"]
    assert hourly["start"] == "2025-01-01T03:30:00+00:00"
    assert [dag["catchup"] for dag in (hourly, nightly, watchdog)] == [True, False, False]


def test_the_deployment_sets_the_policy_of_its_tasks(parsed):
    task = parsed["dags"]["hitparade_tuned_hourly"]["tasks"]["exact_boards"]
    assert [task[key] for key in ("owner", "retries", "retry_delay", "timeout")] == ["charts", 5, 30, 1200]
    assert task["callbacks"] == ["log_failure", "pprint"]


@pytest.mark.parametrize(
    "problem",
    [
        "b.yml: the name 'tuned' is taken",
        "did you mean 'retries'?",
        "has no attribute 'page'",
        "spark.master would override",
        "has no .yaml or .yml file",
        "missing.yaml: no such deployment file",
    ],
)
def test_a_bad_deployment_shows_as_an_import_error(parsed, problem):
    assert list(parsed["errors"]) == ["deployment_errors.py"]
    assert problem in parsed["errors"]["deployment_errors.py"]


def test_all_tasks_go_to_the_queue_and_only_those_with_spark_take_from_the_pool(parsed):
    tasks = {
        name: task
        for kind in KINDS
        for name, task in parsed["dags"][f"hitparade_tuned_{kind}"]["tasks"].items()
    }
    assert {task["queue"] for task in tasks.values()} == {"big"}
    assert {name for name, task in tasks.items() if task["pool"] != "spark"} == {"check"}
