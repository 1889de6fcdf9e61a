from itertools import pairwise

from pyspark.sql import functions as F

from hitparade.clock import MINUTE
from hitparade.schemas.marks import Mark
from hitparade.streaming.recent_ids import RecentIds

# For each append: the minute of its arrival, and its deliveries as an id and a date.
APPENDS = [
    (0, [("gone", 5), ("kept", 5)]),
    (9, [("a", 5), ("b", 5)]),
    (12, [("a", 6), ("b", 4), ("kept", 5), ("c", 7), ("c", 3)]),
    (30, [("gone", 5), ("a", 7)]),
    (31, [("b", 9)]),
]


def test_copies_are_found_in_earlier_appends_until_those_are_too_old(spark, offline, tmp_path):
    rows = [
        (event_id, "item", ts, minute * 60, position, sequence)
        for position, (minute, deliveries) in enumerate(APPENDS, start=1)
        for sequence, (event_id, ts) in enumerate(deliveries)
    ]
    log = spark.createDataFrame(
        rows, ["event_id", "item_id", "ts", "arrived_at", "log_position", "log_sequence"]
    )
    log = log.withColumn("arrived_at", F.timestamp_seconds("arrived_at"))
    marks = [Mark(0, position, minute * MINUTE) for position, (minute, _) in enumerate(APPENDS, start=1)]
    ids, known, found = RecentIds(tmp_path / "ids", 2, offline.deployment), log.limit(0), []
    ids.remember(log, marks[0])
    for old, new in pairwise(marks):
        losers = ids.new_duplicates(old, new, known, log.where(F.col("log_position") <= new.position))
        known = known.unionByName(losers, allowMissingColumns=True)
        found.append(sorted((row["log_position"], row["log_sequence"]) for row in losers.collect()))
    assert found == [[], [(2, 1), (3, 0), (3, 2), (3, 3)], [(4, 1)], []]
    assert {file.name.split(".")[0] for file in (tmp_path / "ids").iterdir()} == {"3-4", "4-5"}
