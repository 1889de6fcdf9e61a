"""Installs the committed code outside the checkout."""

import os
import shutil
import subprocess
import sys
import tomllib
import zipfile
from itertools import chain

import pytest

from support.dag_folder import parse_dags
from support.environments import ROOT, UV, environment_with, run
from support.service import serving
from support.site import NOON, sale

pytestmark = pytest.mark.release

TOP_FOLDERS = ("batch", "conf", "dags", "jobs", "schemas", "streaming")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built by way of the sdist, where linked code gets dropped if the build settings are wrong."""
    folder = tmp_path_factory.mktemp("dist")
    run(UV, "build", "--python", sys.executable, "--out-dir", folder, cwd=ROOT)
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_every_source_file(wheel):
    tracked = [
        name
        for name in run("git", "ls-files", "src", *TOP_FOLDERS, cwd=ROOT).split()
        if (ROOT / name).is_file()
    ]
    expected = {
        name.removeprefix("src/") if name.startswith("src/") else f"hitparade/{name}" for name in tracked
    }
    assert {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name} == expected


def test_presets_are_found_in_a_zip_as_spark_submit_ships_it(wheel, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(shutil.copy(wheel, tmp_path / "hitparade.zip")))
    code = "from hitparade.config import loader as m; print(m.__file__, m.load_deployment('feed').name)"
    assert run(sys.executable, "-c", code, cwd=tmp_path).endswith(".zip/hitparade/config/loader.py feed\n")


def test_airflow_loads_the_dags_of_the_wheel(wheel, tmp_path, monkeypatch):
    run(UV, "pip", "install", "--python", sys.executable, "--no-deps", "--target", "lib", wheel, cwd=tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "lib"), prepend=os.pathsep)
    parsed = parse_dags(tmp_path / "lib" / "hitparade" / "dags", tmp_path)
    assert (parsed["errors"], parsed["package"]) == ({}, str(tmp_path / "lib" / "hitparade"))
    assert set(parsed["dags"]) == {f"hitparade_appstore_{kind}" for kind in ("hourly", "nightly", "watchdog")}


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_rank_and_the_demo_work_when_installed(origin, wheel, tmp_path):
    run(UV, "venv", "--python", sys.executable, "env", cwd=tmp_path)
    package = wheel if origin == "wheel" else f"git+{ROOT.as_uri()}"
    run(UV, "pip", "install", "--python", "env/bin/python", package, cwd=tmp_path)
    (tmp_path / "events.csv").write_text("app_id,type,tier,ts\nchess,install,free,1700000000\n")
    assert "free,all,all,all,1,chess,1\n" in run(
        "env/bin/hitparade", "rank", "events.csv", "--format", "csv", cwd=tmp_path
    )
    shown = run("env/bin/hitparade", "demo", "--seconds", "30", cwd=tmp_path)
    assert "worldwide: exact" in shown
    assert "rocket_run: #" in shown


def test_the_service_installs_and_runs_without_spark(site, tmp_path):
    python, installed = environment_with(tmp_path / "env", ROOT / "packaging" / "service")
    assert not [name for name in installed if "spark" in name]
    site.load([sale(1, "a", 1)])
    site.hourly(NOON)
    with serving(site, "--open", python=python) as http:
        for route in ("charts", "history"):
            assert http.get(f"/v1/{route}?chart=sales&window=all").json()["top"][0]["item_id"] == "a"
        assert http.post("/v1/events", json=sale(2, "a", 1)).status_code == 202
        assert {http.get(path).status_code for path in ("/", "/docs", "/metrics")} == {200}
    refusal = subprocess.run([python, "-m", "hitparade", "rank", "x"], capture_output=True, text=True)
    assert "this command needs Spark" in refusal.stderr


@pytest.mark.parametrize("package", ["service", "client"])
def test_the_light_packages_allow_the_same_versions(package):
    def needs(folder):
        project = tomllib.loads((ROOT / folder / "pyproject.toml").read_text())["project"]
        return {*project["dependencies"], *chain(*project["optional-dependencies"].values())}

    assert needs(f"packaging/{package}") - needs(".") <= {"tzdata>=2025.2"}


def test_the_client_installs_with_little_more_than_redis(site, tmp_path, monkeypatch):
    python, installed = environment_with(tmp_path / "env", ROOT / "packaging" / "client")
    assert installed == {"hitparade-client", "redis", "hiredis", "cachetools"}
    site.load([sale(1, "a", 1)])
    site.hourly(NOON)
    code = f"""
from hitparade.client import Client, UnavailableError
with Client({site.name!r}) as client:
    print(client.top("sales", "all").top[0].item_id, client.ranks("a")[0].rank)
    try:
        client.counter("a")
    except UnavailableError as error:
        print(error)
"""
    monkeypatch.delenv("PYTHONPATH", raising=False)
    read, refusal = run(python, "-c", code, cwd=tmp_path).splitlines()
    assert (read, "install hitparade-service" in refusal) == ("a 1", True)
