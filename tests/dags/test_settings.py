import socket

import pytest

from hitparade.config.loader import parse_deployment
from hitparade.core.errors import InputError
from hitparade.core.home import Home
from hitparade.devstack import airflow_home
from hitparade.runtime.spark.submit import submit_command
from support.site import SHOP


def deployment(text):
    return parse_deployment(f"name: shop\n{text}{SHOP}")


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ("catchup: true", "give 'start' too"),
        ("start: yesterday", "not an ISO 8601 time"),
        ("start: 0001-01-01", "from 1970"),
        ("nightly_at: '24:00'", "not a time of day"),
        ("retries: -1", "from 0 to 100"),
        ("timeouts: {hourli: 1h}", "did you mean 'hourly'"),
        ("on_failure: oncall.page", "expected module:function"),
        ("spark_submit: {options: []}", "master"),
        ("spark_submit: {master: yarn, options: [--queue charts]}", "as two items"),
    ],
)
def test_a_bad_setting_is_refused_with_its_place(section, message):
    with pytest.raises(InputError, match=rf"airflow.*{message}"):
        deployment(f"airflow: {{{section}}}")


def test_spark_submit_gets_the_drivers_settings_before_its_jvm_starts():
    shop = deployment(
        "spark: {spark.driver.memory: 8g, spark.sql.shuffle.partitions: 9}\n"
        "airflow: {spark_submit: {master: yarn, program: /opt/submit, connectors: false, "
        "options: [--queue, 'a $b']}}"
    )
    *command, job = submit_command(shop.airflow.spark_submit, shop, Home.from_environment(), "hourly")
    assert command[:3] == ["/opt/submit", "--master", "yarn"]
    assert command[-4:] == ["--conf", "spark.driver.memory=8g", "--queue", "a $b"]
    assert "--jars" not in command
    assert job.endswith("jobs/hourly.py")


def test_a_port_in_use_is_refused(offline):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = offline.attempt("airflow", "--port", taken.getsockname()[1])
    assert (result.status, "is in use" in result.err) == (2, True)


def test_a_second_start_keeps_the_password_and_the_users_settings(tmp_path):
    airflow_home.prepare(tmp_path, "appstore", 8001)
    settings = tmp_path / "airflow.cfg"
    password = airflow_home.password(tmp_path)
    edited = settings.read_text().replace("parallelism = 3", "parallelism = 7")
    settings.write_text(edited)
    airflow_home.prepare(tmp_path, "appstore", 8002)
    assert "parallelism = 7" in edited
    assert settings.read_text() == edited.replace(":8001", ":8002").replace("= 8001\n", "= 8002\n")
    assert airflow_home.password(tmp_path) == password


def test_the_local_airflow_ignores_the_settings_of_another(tmp_path, monkeypatch):
    monkeypatch.setenv("AIRFLOW__DATABASE__SQL_ALCHEMY_CONN", f"sqlite:///{tmp_path}/other.db")
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path / "other"))
    environment = airflow_home.environment(tmp_path)
    assert {name: environment[name] for name in environment if "AIRFLOW" in name} == {
        "AIRFLOW_HOME": str(tmp_path)
    }
