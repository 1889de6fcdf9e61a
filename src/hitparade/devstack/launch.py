"""Writes the configuration and command line of each local server. Both listen on loopback only."""

import base64
import socket
import subprocess
import uuid
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from hitparade.core.errors import HitparadeError
from hitparade.core.home import LOOPBACK
from hitparade.runtime.downloads.jars import class_path, kafka_broker
from hitparade.runtime.downloads.programs import java, redis_server


@dataclass(frozen=True)
class ServerCommand:
    command: list[str]
    """It names a file in the server's folder, by which its process is recognised later."""
    address: str


def prepare_redis(folder: Path) -> ServerCommand:
    (port,) = _ports(folder, 1)
    config = folder / "redis.conf"
    config.write_text(f"bind {LOOPBACK}\nport {port}\nsave 300 1\nset-proc-title no\n")
    return ServerCommand([str(redis_server()), str(config)], f"redis://{LOOPBACK}:{port}")


def prepare_kafka(folder: Path) -> ServerCommand:
    port, controller_port = _ports(folder, 2)
    settings = {
        "process.roles": "broker,controller",
        "node.id": 1,
        "controller.quorum.voters": f"1@{LOOPBACK}:{controller_port}",
        "controller.listener.names": "CONTROLLER",
        "listeners": f"PLAINTEXT://{LOOPBACK}:{port},CONTROLLER://{LOOPBACK}:{controller_port}",
        "advertised.listeners": f"PLAINTEXT://{LOOPBACK}:{port}",
        "log.dirs": "data",
        "auto.create.topics.enable": "false",
        "offsets.topic.replication.factor": 1,
        "offsets.topic.num.partitions": 1,
        "transaction.state.log.replication.factor": 1,
        "transaction.state.log.min.isr": 1,
        "group.initial.rebalance.delay.ms": 0,
        "log.cleaner.dedupe.buffer.size": 8 << 20,
    }
    config = folder / "server.properties"
    config.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
    jvm = [str(java()), "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
    jvm += ["-Dlog4j2.level=WARN", "-cp", class_path(kafka_broker())]
    if not (folder / "data" / "meta.properties").exists():
        cluster = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        command = [*jvm, "kafka.tools.StorageTool", "format", f"--cluster-id={cluster}", "-c", str(config)]
        result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        if result.returncode:
            raise HitparadeError(f"Could not prepare Kafka in {folder}: {result.stderr.strip()[:300]}")
    return ServerCommand([*jvm, "kafka.Kafka", str(config)], f"{LOOPBACK}:{port}")


def _ports(folder: Path, count: int) -> list[int]:
    """Prefers the ports of last time, so that a running service finds the server again."""
    record = folder / "ports"
    with suppress(OSError, ValueError):
        if len(last := [int(word) for word in record.read_text().split()]) == count:
            return _free(last)
    ports = _free([0] * count)
    record.write_text(" ".join(map(str, ports)))
    return ports


def _free(ports: list[int]) -> list[int]:
    with ExitStack() as stack:
        listeners = [stack.enter_context(socket.create_server((LOOPBACK, port))) for port in ports]
        return [listener.getsockname()[1] for listener in listeners]
