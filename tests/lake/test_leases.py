"""Writers of a lake in a bucket take turns, and one that was paused past its lease writes nothing more."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import psutil
import pyarrow as pa
import pytest
from deltalake import write_deltalake
from deltalake.exceptions import CommitFailedError

from hitparade import InputError
from hitparade.core.errors import BusyError
from hitparade.core.folders import parse_folder
from hitparade.core.s3 import s3_client
from hitparade.lake import leases
from hitparade.lake.fences import guarded_by
from hitparade.lake.leases import Lease, LeaseLostError
from hitparade.lake.loose_files import list_files, store_file
from hitparade.lake.read_only import ReadOnlyLake
from hitparade.lake.tables import Lake
from hitparade.schemas.tables import TABLES
from support.faults.mortal import kill_tree
from support.s3 import as_profile, as_role, s3_bucket
from support.site import NOON, SHOP, iso, sale, wait_for

pytestmark = pytest.mark.slow

# It stops itself after it has checked its lease, and before Spark has looked at the table.
PAUSING = """
import os, signal, sys
from pyspark.sql import DataFrameWriter
from hitparade.cli.main import main
from hitparade.lake import leases

leases.TERM_S = 6
save = DataFrameWriter.save

def pause_and_save(writer, path):
    if path.endswith("/exclusions"):
        os.kill(os.getpid(), signal.SIGSTOP)
    save(writer, path)

DataFrameWriter.save = pause_and_save
sys.exit(main())
"""


@pytest.fixture(scope="module")
def bucket(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch, s3_bucket(tmp_path_factory.mktemp("s3"), patch) as url:
        yield parse_folder(url, "the bucket")


@pytest.fixture
def lake(bucket, offline, monkeypatch):
    monkeypatch.setattr(leases, "TERM_S", 3)
    return Lake(bucket / offline.name, offline.deployment)


def test_no_two_writers_hold_a_lease_at_once(lake):
    counter = [0]

    def count(_):
        with lake.lock("log"):
            before = counter[0]
            time.sleep(0.01)
            counter[0] = before + 1

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(count, range(60)))
    assert (counter, lake.is_locked("log"), lake.open("events").version()) == ([60], False, 0)


def test_a_holder_keeps_its_lease_for_longer_than_a_term(lake):
    with lake.lock("batch"):
        time.sleep(leases.TERM_S + 2)
        with pytest.raises(BusyError), lake.lock("batch", "A run", wait=False):
            pass
        lake.add_rows("seals", [{"sealed_version": 1}])
    assert len(lake.rows("seals")) == 1


def test_a_takeover_stops_a_commit_that_had_passed_its_check(lake, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Lease, "_keep_renewing", lambda *_: None)
        paused = lake.lock("moderation")
        paused.__enter__()
    checked = lake.writable("moderation")
    successor = lake._locks._lock("moderation")
    wait_for(successor.try_to_take, "the term to end")
    with pytest.raises(CommitFailedError):
        write_deltalake(checked, pa.schema(checked.schema().to_arrow()).empty_table(), mode="append")
    with pytest.raises(LeaseLostError, match="another has taken over"):
        lake.add_rows("moderation", [{"decision": 1}])
    paused.__exit__(None, None, None)
    assert (lake.is_locked("moderation"), lake.rows("moderation")) == (True, [])
    successor.release()


def test_a_store_that_ignores_the_conditions_is_refused(bucket, offline):
    def drop_conditions(request, **_):
        for name in ("If-Match", "If-None-Match"):
            del request.headers[name]

    events = s3_client().meta.events
    events.register("before-sign.s3.PutObject", drop_conditions)
    try:
        with pytest.raises(InputError, match="ignores If-None-Match"):
            Lake(bucket / offline.name, offline.deployment)
    finally:
        events.unregister("before-sign.s3.PutObject", drop_conditions)


def test_a_paused_run_is_fenced_out_with_keys_from_a_profile_and_from_a_role(bucket, site, monkeypatch):
    monkeypatch.setenv("HITPARADE_LAKE", str(bucket / "lake"))
    site.home = replace(site.home, own_lake=str(bucket / "lake"))
    quick = "{spark.driver.extraJavaOptions: '-XX:TieredStopAtLevel=1', spark.sql.shuffle.partitions: 1}"
    site.define(f"{SHOP}source: {{folder: '{bucket}/landing'}}\ngates: {{min_events: 1}}\nspark: {quick}")
    words = ["batch", "hourly", "-c", site.config, "--as-of"]

    def land(name, events):
        store_file(site.file(events), bucket / "landing" / name)

    def versions():
        lake = ReadOnlyLake(site.home.tables(site.name), site.deployment)
        return {table: lake.open(table).version() for table in TABLES}

    land("shop=de/one.jsonl", [sale(1, "a", 1), sale(1, "a", 1)])
    command = [sys.executable, "-c", PAUSING, *words, iso(NOON)]
    paused = subprocess.Popen(command, env=as_profile(site.folder), stderr=subprocess.PIPE, text=True)
    try:
        wait_for(lambda: paused.poll() or psutil.Process(paused.pid).status() == "stopped", "the pause", 600)
        assert paused.poll() is None, paused.stderr.read()
        land("shop=fr/two.jsonl", [sale(2, "b", 5), sale(2, "b", 5)])
        with as_role() as variables:
            command = [sys.executable, "-m", "hitparade", *words, iso(NOON + 1)]
            second = subprocess.run(command, env=variables, capture_output=True, text=True, check=False)
        assert second.returncode == 0, second.stderr
        before = versions()
        os.kill(paused.pid, signal.SIGCONT)
        _, said = paused.communicate(timeout=300)
    finally:
        kill_tree(paused.pid)
    assert (paused.returncode, "another has taken over" in said) == (1, True), said
    assert versions() == before
    assert all(before[table] for table in guarded_by("batch"))
    assert (site.scores(), len(site.rows("exclusions"))) == ({"b": 5, "a": 1}, 2)
    assert site.top("sales", "all", "shop=fr")["top"][0]["item_id"] == "b"
    assert f"file:{bucket}/landing/shop=de/one.jsonl" in {row["log_source"] for row in site.rows("loads")}
    page = second.stderr.partition("Data Docs: ")[2].split()[0]
    assert page.removeprefix(f"{bucket}/") in {file.name for file in list_files(bucket)}
    assert not (site.home.folder / "work").exists()
