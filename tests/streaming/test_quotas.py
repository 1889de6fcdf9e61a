from collections import Counter

import numpy as np
from pyspark.sql import functions as F

from hitparade.clock import HOUR, MINUTE
from hitparade.schemas.marks import Mark
from hitparade.streaming.quota_pages import count_in
from hitparade.streaming.quotas import Quotas


def test_pages_keep_counts_through_merges_and_repeated_steps(tmp_path):
    random, seen = np.random.default_rng(1), Counter()
    for step in range(1, 60):
        hashes, counts = np.unique(
            random.integers(-300, 300, random.choice([1, 20, 200])), return_counts=True
        )
        for _ in range(1 + (step % 3 == 0)):
            assert count_in(tmp_path, step, hashes, counts).tolist() == [seen[h] for h in hashes]
        seen.update(dict(zip(hashes, counts, strict=True)))
    assert len(list(tmp_path.iterdir())) <= 12


def test_an_idle_period_is_deleted_and_a_late_event_fills_it_again(spark, offline, tmp_path):
    offline.define(
        "windows: {all: {all_time: true}}\ncharts: {hits: {sum: 1, limits: [{per: [user_id], every: 1h}]}}"
    )
    rows = [(1, 0, "u", MINUTE), (2, 0, "u", 5 * HOUR), (3, 0, "u", 2 * MINUTE), (3, 1, "v", 2 * MINUTE)]
    log = spark.createDataFrame(rows, "log_position long, log_sequence long, user_id string, ts long")
    log = log.withColumn("ts", F.timestamp_micros("ts"))
    quotas, blocks = Quotas(spark, None, tmp_path / "scratch", offline.deployment), []
    for position, arrival in enumerate([MINUTE, 5 * HOUR, 5 * HOUR + 1], start=1):
        over = quotas.judge(log, Mark(arrival, position, arrival), log.limit(0))
        blocks.append(len(list(tmp_path.glob("scratch/*/*"))))
    assert (blocks, [(row["log_position"], row["log_sequence"]) for row in over.collect()]) == (
        [1, 1, 2],
        [(3, 0)],
    )
    quotas.close()
