"""Which failures are tried again."""

import psutil
import pytest

from support.site import NOON, SHOP

pytestmark = pytest.mark.release

ON_CALL = """
from pathlib import Path

def page(context):
    with Path(__file__).with_name("pages").open("a") as pages:
        print(context["exception"], file=pages)
"""


def test_a_redis_that_is_down_is_tried_again_and_pages_once(offline, run_dag):
    offline.file(ON_CALL, "oncall.py")
    offline.define(SHOP + "airflow: {retry_delay: 1s, on_failure: 'oncall:page'}")
    run = run_dag(offline, "hourly", NOON)
    assert run[:3] == ("failed", {"exact_boards": ("failed", 3)}, set())
    (page,) = (offline.folder / "pages").read_text().splitlines()
    assert page.startswith("Redis is not running")
    assert run.log.count("hitparade task failed") == 1


def test_bad_input_fails_at_once_with_the_reason_also_through_spark_submit(offline, run_dag):
    offline.file(ON_CALL, "oncall.py")
    offline.define(
        SHOP + "airflow: {retry_delay: 1s, on_failure: 'oncall:page', spark_submit: {master: 'local[1]'}}"
    )
    run = run_dag(offline, "hourly", 4_102_444_800)
    assert run[:3] == ("failed", {"exact_boards": ("failed", 1)}, set())
    assert (offline.folder / "pages").read_text().startswith("--as-of: 2100-01-01T00:00:00Z is in the future")


def test_a_timeout_ends_the_job(site, run_dag):
    site.define(SHOP + "airflow: {retries: 0, timeouts: {hourly: 5s}}")
    with site.lake.lock("batch"):
        run = run_dag(site, "hourly", NOON)
        commands = [process.info["cmdline"] or [] for process in psutil.process_iter(["cmdline"])]
    assert run[:3] == ("failed", {"exact_boards": ("failed", 1)}, set())
    assert "Process timed out" in run.log
    assert [command for command in commands if f"--config={site.config}" in command] == []
