"""One deployment through the real commands: a history, a batch run, and a filled topic for the stream."""

import time
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq
import yaml
from confluent_kafka import Producer
from redis import Redis

from benchmarks.processes import Command
from hitparade.clock import HOUR, Instant, format_instant, this_second
from hitparade.config.loader import load_deployment
from hitparade.home import Home
from hitparade.jobs.local_stack import await_servers

_PARTS = 10


def measure(
    home: Home, definition: dict[str, Any], traffic: Callable[[Instant, Instant], pa.Table]
) -> dict[str, float]:
    """An hour of the traffic is history, and the next hour is drained."""
    name, end = definition["name"], this_second()
    config, spark = (
        home.folder / f"{name}.yaml",
        {"spark.network.timeout": "3600s"},
    )  # the stream gets suspended
    config.write_text(yaml.safe_dump(definition | {"spark": spark}))

    def run(*words: str) -> Command:
        return Command(*words, config=config, environment={"HITPARADE_HOME": str(home.folder)})

    await_servers(home, load_deployment(str(config)))
    pq.write_table(traffic(end - 2 * HOUR, end - HOUR), history := home.folder / f"{name}.parquet")
    run("load", str(history)).wait()
    hourly = run("batch", "hourly", "--as-of", format_instant(end - HOUR)).wait()
    stream = run("stream")
    try:
        _wait(stream, lambda: bool(stream.ticks))
        with stream.paused():
            times = (end - HOUR + HOUR * part // _PARTS for part in range(_PARTS + 1))
            sent = _send(home, f"{name}.events", (traffic(a, b) for a, b in pairwise(times)))
        started = time.monotonic()
        _wait(stream, lambda: sum(tick.events for tick in stream.ticks) >= sent)
        seconds = stream.ticks[-1].ended - started
    finally:
        stream.stop()
    with Redis.from_url(home.redis_url) as redis:
        boards = redis.scard(f"{name}:boards")
        redis.flushall()
    return {"events": sent, "events_per_s": sent / seconds, "hourly_s": hourly, "boards": int(str(boards))}


def _send(home: Home, topic: str, tables: Iterator[pa.Table]) -> int:
    settings = {"linger.ms": 50, "compression.type": "lz4", "queue.buffering.max.messages": 0}
    producer, sent = Producer({"bootstrap.servers": home.kafka, **settings}), 0
    for table in tables:
        for event in table.to_pylist():
            producer.produce(topic, msgspec.json.encode(event), event["item_id"])
        producer.flush()
        sent += len(table)
    return sent


def _wait(stream: Command, condition: Callable[[], bool]) -> None:
    while not condition():
        if not stream.is_running():
            raise SystemExit("the stream has stopped")
        time.sleep(0.25)
