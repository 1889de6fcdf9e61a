"""Each fault checks what the operator is told, and leaves a stream running."""

import json
import shutil
import time
from contextlib import closing, suppress
from functools import partial

import psutil
from kafka import KafkaAdminClient, TopicPartition

from hitparade.devstack import servers
from hitparade.lake.quarantine import rejects_by_reason
from hitparade.serving.keys import Keys
from support.faults.mortal import STEPS, TASK_STEPS
from support.faults.pipeline import BOARDS, start_kafka
from support.faults.traffic import Filler
from support.redis_servers import RedisServer
from support.site import iso, wait_for

_SHARD = "hitparade.streaming.shards.server"
_WHOLE = b'{"item_id": "a", "ts": 1700000000, "points": %s}'
POISONS = {
    "not UTF-8": b'{"item_id": "\xff\xfe"}',
    "1 MB": json.dumps({"item_id": "x" * 999_900, "ts": 1700000000, "points": 1}).encode(),
    "deeply nested": _WHOLE % (b"[" * 100_000 + b"]" * 100_000),
    "NaN": _WHOLE % b"NaN",
    "overflowing": _WHOLE % b"9223372036854775808",
}


def stream_killed(step, pipeline, rng, checkpoint="kept"):
    folder = pipeline.site.home.checkpoint(pipeline.site.name)
    older = pipeline.site.folder / "older"
    shutil.rmtree(older, ignore_errors=True)
    with suppress(shutil.Error):  # of a file that Spark renames meanwhile
        shutil.copytree(folder, older)
    time.sleep(2)
    pipeline.settle()
    pipeline.stream.die_at(step)
    if checkpoint != "kept":
        shutil.rmtree(folder)
    if checkpoint == "older":
        older.rename(folder)
    pipeline.stream = pipeline.start("stream")


def task_killed(step, pipeline, rng):
    """Its second attempt hands the shards the same events, and nothing has to start again."""
    warnings = pipeline.stream.said.count("Starting again")
    pipeline.stream.lose_task_at(step)
    pipeline.settle()
    assert pipeline.stream.said.count("Starting again") == warnings


def recount_fed_twice(pipeline, rng):
    pipeline.stream.kill()
    pipeline.stream = pipeline.start("stream")
    pipeline.stream.lose_task_at(TASK_STEPS[2])
    _await_refill(pipeline, 0)


def shard_killed(pipeline, rng):
    warnings = pipeline.stream.said.count("Starting again")
    rng.choice(pipeline.stream.python_processes(_SHARD)).kill()
    _await_refill(pipeline, warnings)


def executor_lost(pipeline, rng):
    """All of it but the JVM, which is the driver's too. `make test-cluster` kills whole ones."""
    stream = pipeline.stream
    warnings = stream.said.count("Starting again")
    for process in (
        *stream.python_processes("hitparade.runtime.spark.daemon"),
        *stream.python_processes(_SHARD),
    ):
        with suppress(psutil.NoSuchProcess):
            process.kill()
    _await_refill(pipeline, warnings)


def _await_refill(pipeline, warnings):
    stream = pipeline.stream
    wait_for(lambda: stream.said.count("Starting again") > warnings or not stream.is_running, "the warning")
    assert (stream.is_running, _has_every_board(pipeline)) == (True, True), stream.said
    sent = len(pipeline.traffic.acknowledged)
    wait_for(lambda: len(pipeline.traffic.acknowledged) > sent, "an event that only new shards can count")
    pipeline.settle()
    assert len(stream.python_processes(_SHARD)) == 2


def second_stream(pipeline, rng):
    second = pipeline.start("stream")
    wait_for(lambda: "waiting for it to end" in second.said or not second.is_running, "the second stream")
    assert "Streaming from" not in second.said
    pipeline.stream.kill()
    pipeline.stream = second


def redis_emptied(pipeline, rng):
    time.sleep(rng.uniform(0, 3))
    pipeline.redis.client.flushall()
    pipeline.redis.client.function_flush()
    await_every_board(pipeline)


def redis_restarted(pipeline, rng):
    time.sleep(rng.uniform(0, 3))
    pipeline.redis.stop()
    time.sleep(rng.uniform(0, 3))
    pipeline.redis.start()
    await_every_board(pipeline)


def redis_failed_over(pipeline, rng):
    """A replica takes over the primary's address."""
    primary = pipeline.redis
    replica = RedisServer(pipeline.site.folder, f"replicaof 127.0.0.1 {primary.port}").start()
    pipeline.cleanup.callback(replica.stop)
    wait_for(lambda: replica.client.info("replication")["master_link_status"] == "up", "the replica")
    # Without the pause, the last writes could be lost, and with them a version that the reader saw.
    primary.client.execute_command("CLIENT", "PAUSE", 20_000, "WRITE")
    written = primary.client.info("replication")["master_repl_offset"]
    wait_for(lambda: replica.client.info("replication")["slave_repl_offset"] >= written, "replication")
    primary.stop()
    replica.client.replicaof("NO", "ONE")
    time.sleep(rng.uniform(0, 3))
    replica.client.config_set("port", primary.port)
    primary.process = replica.process


def redis_rebuilt(pipeline, rng):
    pipeline.stream.kill()
    pipeline.redis.client.flushall()
    rebuild = pipeline.start("rebuild")
    assert rebuild.ended() == 0, rebuild.said
    assert _has_every_board(pipeline)
    pipeline.stream = pipeline.start("stream")


def kafka_restarted(pipeline, rng):
    home = pipeline.site.home
    with pipeline.traffic.pause:
        address = home.kafka
        broker = servers.find_process(home, "kafka")
        broker.kill()
        broker.wait()  # until its ports are free
        start_kafka(pipeline.site)
        assert home.kafka == address
    before = len(pipeline.logged())
    wait_for(lambda: len(pipeline.logged()) > before + 12 or not pipeline.stream.is_running, "the stream")
    if not pipeline.stream.is_running:
        assert (pipeline.stream.ended(), "Kafka" in pipeline.stream.said.splitlines()[-1]) == (1, True)
        pipeline.stream = pipeline.start("stream")


def partitions_added(pipeline, rng):
    with _admin(pipeline) as admin:
        admin.create_partitions({_topic(pipeline): len(pipeline.site.broker.partitions()) + 1})
    time.sleep(3)


def topic_recreated(pipeline, rng):
    """It grows past the old offsets while the stream is suspended, so that only its id tells."""
    site = pipeline.site
    traffic = pipeline.traffic
    topic = _topic(pipeline)
    with traffic.pause, pipeline.stream.suspended(), _admin(pipeline) as admin:
        old = site.broker.partitions()
        admin.delete_topics([topic])
        wait_for(lambda: topic not in admin.list_topics(), "the topic to go")
        admin.create_topics(
            {topic: {"num_partitions": len(old), "replication_factor": 1}}, wait_for_metadata=True
        )
        traffic.overtake(old)
    _accept_gap(pipeline, "was deleted and made again")


def offsets_expired(pipeline, rng):
    with pipeline.stream.suspended():
        time.sleep(5)
        with pipeline.traffic.pause, _admin(pipeline) as admin:
            ends = {
                TopicPartition(p.topic, p.number): p.end_offset for p in pipeline.site.broker.partitions()
            }
            admin.delete_records(ends)
    _accept_gap(pipeline, "expired unread")


def batch_killed(step, pipeline, rng):
    before = _full_runs(pipeline)
    pipeline.start("batch", "hourly").die_at(step)
    assert _full_runs(pipeline) == before + (step in ("after the record", "after the boards"))


def two_batches(pipeline, rng):
    before = _full_runs(pipeline)
    with pipeline.lake.lock("batch"):  # until both ask for it
        jobs = [pipeline.start("batch", kind) for kind in ("hourly", "nightly")]
        wait_for(lambda: all("waiting for it" in j.said or not j.is_running for j in jobs), "both to wait")
    assert [job.ended() for job in jobs] == [0, 0], [job.said for job in jobs]
    numbers = sorted(row["run"] for row in pipeline.lake.rows("runs"))
    assert (_full_runs(pipeline), numbers) == (before + 2, list(range(1, len(numbers) + 1)))
    assert {row["live_cause"] for row in pipeline.lake.rows("reconciliations")} == {None}
    assert "the batch is behind" not in pipeline.site.attempt("status", "--check").err


def batch_stopped(pipeline, rng):
    """It must come before any other batch run."""
    job = pipeline.start("batch", "hourly", "--as-of", iso(int(time.time()) - 25 * 3600))
    assert job.ended() == 0, job.said
    status, _, error = pipeline.site.attempt("status", "--check")
    assert (status, "the batch is behind" in error) == (1, True)


def disk_full(pipeline, rng):
    filler = pipeline.site.home.lake / "filler"
    try:
        with Filler(filler):
            jobs = [pipeline.start("batch", "hourly"), pipeline.stream]
            statuses = [job.ended() for job in jobs]
    finally:
        filler.unlink()
    for job, status in zip(jobs, statuses, strict=True):
        assert (status, "a disk is full" in job.said.splitlines()[-1]) == (1, True), job.said
    pipeline.stream = pipeline.start("stream")


def poisoned(name, pipeline, rng):
    pipeline.traffic.poison(POISONS[name])
    pipeline.poisons += 1

    def is_quarantined():
        assert pipeline.stream.is_running, pipeline.stream.said
        time.sleep(0.3)
        return sum(each.count for each in rejects_by_reason(pipeline.lake)) == pipeline.poisons

    wait_for(is_quarantined, "the quarantine")


def _accept_gap(pipeline, cause):
    """Then sends again what was lost, as the message asks."""
    status = pipeline.stream.ended()
    error = pipeline.stream.said.splitlines()[-1]
    assert (status, cause in error, "--accept-gap" in error) == (1, True, True), pipeline.stream.said
    with pipeline.traffic.pause:
        logged = {row["event_id"] for row in pipeline.logged()}
        pipeline.traffic.send([e for name, e in pipeline.traffic.acknowledged.items() if name not in logged])
    pipeline.stream = pipeline.start("stream", "--accept-gap")


def _full_runs(pipeline):
    """A day that has closed gets a run of its own, with no standings."""
    return sum(row["standings_version"] is not None for row in pipeline.lake.rows("runs"))


def _has_every_board(pipeline):
    keys = Keys(pipeline.site.name)
    wanted = [keys.manifest, *(keys.board(*board[:2], board[2:]) for board in BOARDS)]
    return pipeline.site.redis.exists(*wanted) == len(wanted)


def await_every_board(pipeline):
    wait_for(lambda: _has_every_board(pipeline) or not pipeline.stream.is_running, "every board")


def _admin(pipeline):
    return closing(KafkaAdminClient(bootstrap_servers=pipeline.site.home.kafka))


def _topic(pipeline):
    return pipeline.site.deployment.kafka.topics[0]


BRIEF = {
    "Redis emptied": redis_emptied,
    "Redis restarted": redis_restarted,
    "Redis failed over": redis_failed_over,
    "partitions added": partitions_added,
    "a task killed in mid-update": partial(task_killed, TASK_STEPS[0]),
    "a task run twice": partial(task_killed, TASK_STEPS[1]),
    **{f"a poison message: {name}": partial(poisoned, name) for name in POISONS},
}
"""Those that start no JVM."""

_CHECKPOINTS = ("kept", "older", "deleted", "older", "deleted")
LENGTHY = {
    **{
        f"the stream killed {step}, its checkpoint {fate}": partial(stream_killed, step, checkpoint=fate)
        for step, fate in zip(STEPS["stream"], _CHECKPOINTS, strict=True)
    },
    **{f"a batch job killed {step}": partial(batch_killed, step) for step in STEPS["batch"]},
    "a recount's task run twice": recount_fed_twice,
    "a shard killed": shard_killed,
    "an executor lost": executor_lost,
    "a second stream": second_stream,
    "Redis rebuilt by hand": redis_rebuilt,
    "Kafka restarted": kafka_restarted,
    "the topic recreated": topic_recreated,
    "offsets expired": offsets_expired,
    "the disk full": disk_full,
}
