"""Tests a shard's process: who may talk to it, when it ends, and what it says when memory runs out."""

import socket
from contextlib import closing

import psutil
import pytest

from hitparade.core.errors import HitparadeError
from hitparade.streaming.shards import launch, memory
from hitparade.streaming.shards.wire import Directory, ShardLostError, Shards, new_credentials
from support.site import wait_for


def test_it_is_on_loopback_answers_only_its_own_stream_and_ends_with_that(offline):
    before = set(psutil.Process().children())
    credentials = new_credentials()
    address = launch._start("127.0.0.1", credentials, 0)
    (process,) = set(psutil.Process().children()) - before
    assert [tuple(each.laddr) for each in process.net_connections()] == [("127.0.0.1", address[1])]
    with closing(Shards(Directory([address], credentials))) as shards:
        shards.call(0, "open", offline.deployment, 0, shards.directory)
        with closing(Shards(Directory([address], new_credentials()))) as other, pytest.raises(ShardLostError):
            other.call(0, "verdicts", 1)
        with socket.create_connection(address) as plain:
            plain.sendall(b"GET / HTTP/1.1\r\n\r\n")
        assert [len(part) for part in shards.call(0, "verdicts", 1)] == [0]
    wait_for(lambda: process.status() == psutil.STATUS_ZOMBIE, "the shard to end")
    with pytest.raises(ShardLostError, match="state was lost"):
        Shards(shards.directory).call(0, "verdicts", 1)


def test_a_large_shard_stops_with_advice_before_its_container_is_full(tmp_path, monkeypatch):
    (tmp_path / "memory.max").write_text("4000000000\n")
    (tmp_path / "memory.stat").write_text("anon 3700000000\nfile 200000000\nshmem 0\n")
    monkeypatch.setattr(memory, "held_bytes", lambda: 100_000_000)
    memory.require_memory(tmp_path)
    monkeypatch.setattr(memory, "held_bytes", lambda: 3_000_000_000)
    with pytest.raises(HitparadeError, match=r"holds 3\.0 GB\. Add memory .* `stream\.shards`"):
        memory.require_memory(tmp_path)
