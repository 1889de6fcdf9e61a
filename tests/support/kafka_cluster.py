"""Three Kafka brokers, of which one may be lost."""

import base64
import subprocess
import uuid
from contextlib import ExitStack, contextmanager

from hitparade.runtime.downloads.jars import class_path, kafka_broker
from hitparade.runtime.downloads.programs import java
from support.redis_servers import free_port


@contextmanager
def kafka_cluster(folder, host):
    """Yields the bootstrap servers, and each broker's process."""
    ports = [(free_port(), free_port()) for _ in range(3)]
    cluster = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
    jvm = [java(), "-Xmx400m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Dlog4j2.level=WARN"]
    jvm += ["-cp", class_path(kafka_broker())]
    with ExitStack() as stack:
        brokers = []
        for number, (port, controller) in enumerate(ports):
            settings = {
                "process.roles": "broker,controller",
                "node.id": number,
                "controller.quorum.voters": ",".join(
                    f"{n}@{host}:{each}" for n, (_, each) in enumerate(ports)
                ),
                "controller.listener.names": "CONTROLLER",
                "listeners": f"PLAINTEXT://{host}:{port},CONTROLLER://{host}:{controller}",
                "log.dirs": folder / f"kafka-{number}",
                "auto.create.topics.enable": "false",
                "default.replication.factor": 3,
                "min.insync.replicas": 2,
                "offsets.topic.num.partitions": 1,
                "log.cleaner.dedupe.buffer.size": 8 << 20,
            }
            config = folder / f"kafka-{number}.properties"
            config.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
            log = stack.enter_context(config.with_suffix(".log").open("w"))
            formatting = [*jvm, "kafka.tools.StorageTool", "format", f"--cluster-id={cluster}", "-c", config]
            subprocess.run(formatting, check=True, stdout=log, stderr=log)
            brokers.append(
                stack.enter_context(subprocess.Popen([*jvm, "kafka.Kafka", config], stdout=log, stderr=log))
            )
            stack.callback(brokers[-1].kill)
        yield ",".join(f"{host}:{port}" for port, _ in ports), brokers
