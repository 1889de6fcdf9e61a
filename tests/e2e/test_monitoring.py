"""The metrics of real jobs, the alert rules on them, and the systemd units."""

import json
import re
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path

import httpx
import psutil
import pytest
import yaml
from kafka import KafkaAdminClient
from prometheus_client.parser import text_string_to_metric_families

from hitparade.cli.options.parser import build_parser
from hitparade.config.loader import CONF
from hitparade.runtime import supervisor
from support.faults.mortal import kill_tree
from support.processes import listening
from support.programs import from_debian
from support.redis_servers import free_port
from support.site import NOON, SHOP, iso, sale, wait_for
from support.topics import produce

pytestmark = pytest.mark.slow

(GROUP,) = yaml.safe_load((CONF / "prometheus" / "alerts.yml").read_text())["groups"]
SHARED = ("deployment", "instance", "job", "run")


def promtool(*words, text=None):
    done = subprocess.run(
        [from_debian("prometheus", "promtool"), *words], input=text, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


def samples(text):
    """By name and labels, less those that every sample has."""
    return {
        (x.name.removeprefix("hitparade_"), *(v for k, v in x.labels.items() if k not in SHARED)): x.value
        for family in text_string_to_metric_families(text)
        for x in family.samples
    }


def used_in_alerts(part):
    return set(re.findall(rf"hitparade_({part}_\w+)", " ".join(rule["expr"] for rule in GROUP["rules"])))


def test_the_alert_rules_pass_their_tests_and_each_has_one_and_a_runbook():
    tests = Path(__file__).with_name("alert_tests.yml")
    promtool("test", "rules", tests)
    cases = [case for each in yaml.safe_load(tests.read_text())["tests"] for case in each["promql_expr_test"]]
    fired = {re.search(r'alertname="(\w+)"', x["labels"])[1] for case in cases for x in case["exp_samples"]}
    assert fired == {rule["alert"] for rule in GROUP["rules"]}
    runbooks = (CONF / "prometheus" / "runbooks.md").read_text()
    for rule in GROUP["rules"]:
        assert rule["annotations"]["runbook_url"] == f"runbooks.md#{rule['alert'].lower()}"
        assert f"\n## {rule['alert']}\n" in runbooks


def test_a_stream_serves_metrics_logs_json_and_shows_its_position_to_kafka(site, monkeypatch):
    port = free_port()
    quick = "spark: {spark.driver.extraJavaOptions: '-XX:TieredStopAtLevel=1'}"
    site.define(f"{SHOP}metrics: {{port: {port}}}\nkafka: {{partitions: 1}}\n{quick}")
    produce(site, sale(1, "a", 1), sale(1, "b", 1), sale(2, "a", "lots"))
    monkeypatch.setenv("HITPARADE_LOG_FORMAT", "json")
    monkeypatch.setenv("HITPARADE_KAFKA", f"PLAINTEXT://{site.home.kafka}")
    stream = site.spawn("stream")

    def scrape():
        assert stream.poll() is None, stream.stderr.read()
        with suppress(httpx.TransportError):
            text = httpx.get(f"http://127.0.0.1:{port}/metrics", trust_env=False).text
            found = samples(text)
            return text if found["stream_events_total",] and found["stream_lag_messages",] == 0 else None

    try:
        found = samples(text := wait_for(scrape, "the metrics"))
        assert listening([psutil.Process(stream.pid)]) == {"127.0.0.1"}
        assert json.loads(site.run("status", "--format", "json").out)["lag"] == {"messages": 0, "seconds": 0}
        stream.terminate()
        lines = list(map(json.loads, stream.communicate(timeout=120)[1].splitlines()))
    finally:
        kill_tree(stream.pid)
    promtool("check", "metrics", text=text)
    assert used_in_alerts("stream") <= {name for name, *_ in found}
    (reject,) = [line for line in lines if "reason" in line]
    assert found["stream_rejects_total", reject["reason"]] == reject["count"] == 1
    assert found["stream_conflicts_total", "one event_id on several items"] == 1
    assert (found["stream_events_total",], found["stream_freshness_seconds_count",]) == (2, 1)
    assert min(found[f"stream_{name}",] for name in ("state_keys", "state_bytes", "tick_seconds_sum")) > 0
    with closing(KafkaAdminClient(bootstrap_servers=site.home.kafka)) as admin:
        (position,) = admin.list_group_offsets(f"hitparade.{site.name}").values()
    assert {key.topic: each.offset for key, each in position.items()} == {f"{site.name}.events": 3}


def test_batch_runs_push_and_write_their_metrics_also_when_they_fail(site):
    gateway = f"http://127.0.0.1:{free_port()}"
    (site.folder / "landing").mkdir()
    site.define(
        f"{SHOP}  odd: {{sum: 1 / amount}}\ngates: {{min_events: 1, min_runs: 0}}\n"
        f"source: {{folder: landing, quiet_for: 1s}}\nmetrics: {{pushgateway: '{gateway}', folder: .}}"
    )

    def written(run):
        return samples((site.folder / f"hitparade-{site.name}-{run}.prom").read_text())

    def pushed():
        with suppress(httpx.TransportError):
            return httpx.get(f"{gateway}/metrics", trust_env=False).text

    site.load([sale(1, "a", 1), sale(2, "a", 0), sale(3, "a", "lots")])
    site.stream(NOON)
    status, _, said = site.attempt("batch", "hourly", "--as-of", iso(NOON))
    assert (status, f"metrics did not reach {gateway}" in said) == (1, True)
    assert (written("hourly")["batch_success",], written("hourly")["batch_gate_outcome", "blocked"]) == (0, 1)

    program = from_debian("prometheus-pushgateway", "prometheus-pushgateway")
    command = [program, f"--web.listen-address={gateway.removeprefix('http://')}", "--persistence.file="]
    with supervisor.start(command, stderr=subprocess.DEVNULL):
        wait_for(pushed, "the Pushgateway", 30)
        site.run("batch", "hourly", "--force", "--as-of", iso(NOON))
        found = written("hourly")
        assert {
            key: value for key, value in samples(pushed()).items() if key[0].startswith("batch_")
        } == found
        site.nightly(NOON + 1, "--only", "audit")
    promtool("check", "metrics", text=(site.folder / f"hitparade-{site.name}-hourly.prom").read_text())
    assert used_in_alerts("batch") <= {name for name, *_ in found}
    assert (found["batch_success",], found["batch_as_of_timestamp_seconds",]) == (1, NOON)
    assert (found["batch_gate_outcome", "forced"], found["batch_events", "counted"]) == (1, 2)
    assert [
        v for (name, *_), v in found.items() if name in ("batch_rejects", "batch_failed_expressions")
    ] == [1, 1]
    assert (found["batch_live_overlap",], written("audit")["batch_drifted_totals",]) == (1, 0)


def test_systemd_takes_the_units_and_their_commands_exist(offline):
    offline.run("templates", offline.folder)
    units = sorted((offline.folder / "systemd").iterdir())
    for unit in units:
        for command in re.findall(r"^ExecStart=\S+ (.*)", unit.read_text(), re.MULTILINE):
            assert (
                build_parser().parse_args(command.replace("${PORT}", "1").split()).config.endswith("%i.yaml")
            )
        unit.write_text(unit.read_text().replace("/opt/hitparade/bin", str(Path(sys.executable).parent)))
    instances = [str(unit).replace("@.", "@shop.") for unit in units]
    done = subprocess.run(["systemd-analyze", "verify", *instances], capture_output=True, text=True)
    assert (len(units), done.returncode, done.stdout + done.stderr) == (6, 0, "")
    assert "is there already, and differs" in offline.attempt("templates", offline.folder).err
