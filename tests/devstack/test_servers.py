import json
import socket
import subprocess
import sys

import psutil
import pytest

from hitparade.core.errors import HitparadeError
from hitparade.devstack import launch, servers
from hitparade.runtime.downloads import jars
from hitparade.runtime.downloads.cache import cached
from support.site import sale


def listening_addresses(process):
    sockets = [
        each for member in (process, *process.children(recursive=True)) for each in member.net_connections()
    ]
    return {each.laddr.ip.removeprefix("::ffff:") for each in sockets if each.status == psutil.CONN_LISTEN}


def test_redis_kafka_and_spark_listen_on_loopback_only(stack, spark):
    processes = [servers.find_process(stack, server) for server in servers.SERVERS]
    for process in (*processes, psutil.Process(spark.sparkContext._gateway.proc.pid)):
        assert listening_addresses(process) == {"127.0.0.1"}


def test_up_can_be_repeated_and_down_keeps_what_kafka_holds(offline):
    try:
        addresses = offline.run("up").out
        assert offline.run("up").out == addresses
        offline.send([sale(1, "a", 1)])
        processes = [servers.find_process(offline.home, server) for server in servers.SERVERS]
        offline.run("down")
        assert not any(process.is_running() for process in processes)
        assert json.loads(offline.run("status", "--format", "json").out)["redis_url"] is None
        offline.run("up")
        assert sum(partition.end_offset for partition in offline.broker.partitions()) == 1
    finally:
        offline.run("down")


@pytest.mark.parametrize(("taken_for", "status"), [(1, 0), (3, 1)])
def test_a_server_whose_port_is_taken_meanwhile_tries_another(stack, offline, monkeypatch, taken_for, status):
    monkeypatch.setenv("HITPARADE_KAFKA", stack.kafka)
    with socket.socket() as taken:
        taken.bind(("127.0.0.1", 0))
        ports = [[taken.getsockname()[1]]] * taken_for
        free = launch._free
        monkeypatch.setattr(launch, "_free", lambda wanted: ports.pop() if ports else free(wanted))
        result = offline.attempt("up")
        offline.run("down")
    assert (result.status, "Redis did not start: see" in result.err) == (status, bool(status))


def test_down_spares_another_program_that_has_the_recorded_id(offline):
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as other:
        offline.home.server_folder("redis").mkdir(parents=True)
        record = {"address": "redis://127.0.0.1:1", "pid": other.pid, "config": "/gone/redis.conf"}
        offline.home.server_record("redis").write_text(json.dumps(record))
        offline.run("down")
        assert other.poll() is None
        other.communicate(b"\n")


def test_a_download_happens_once_and_a_failed_one_is_tried_again(tmp_path, monkeypatch):
    monkeypatch.setenv("HITPARADE_CACHE", str(tmp_path))
    with pytest.raises(ZeroDivisionError):
        cached("thing", "a thing", lambda folder, _: ((folder / "half").touch(), 1 / 0))
    cached("thing", "a thing", lambda folder, _: (folder / "whole").touch())
    assert [file.name for file in cached("thing", "a thing", lambda *_: 1 / 0).glob("[!.]*")] == ["whole"]


def test_a_failed_download_says_what_to_do(tmp_path, monkeypatch):
    jars.java()  # found, or fetched, before the cache moves
    monkeypatch.setenv("HITPARADE_CACHE", str(tmp_path))
    monkeypatch.setenv("HITPARADE_MAVEN_MIRROR", (tmp_path / "empty").as_uri())
    with pytest.raises(HitparadeError, match=r"Check the network .* or set HITPARADE_MAVEN_MIRROR"):
        jars.spark_connectors()
