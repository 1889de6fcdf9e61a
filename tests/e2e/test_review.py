"""An event that is held for review changes nothing until it is approved, not even as a copy of another."""

import pytest
from pyspark.sql import functions as F

from hitparade.lake.frames import table_writer
from support.archive import answer
from support.site import NOON, iso
from support.ticks import ticking

DEPLOYMENT = """
fields: {points: integer}
review: points > 100
gates: off
windows: {all: {all_time: true}}
charts:
  total: {sum: points, every_item: true}
  best: {max: points}
"""


def score(match, player, points, age=60):
    return {"event_id": match, "item_id": player, "points": points, "ts": NOON - age}


# Ann's copy arrives after her score, and Bob's before his. Cy's is dated later than his.
FIRST = [score("m1", "ann", 10), score("m2", "bob", 902, 61), score("m3", "cy", 30)]
SECOND = [score("m1", "ann", 901, 61), score("m2", "bob", 20), score("m3", "cy", 903, 59)]
HONEST = {"ann": 10, "bob": 20, "cy": 30}


def boards(site):
    return [site.scores(chart=chart) for chart in ("total", "best")]


def queue(site):
    return [(e["event_id"], e["points"], e.get("_has_counted_copy")) for e in answer(site, "review")]


def duplicates(site):
    rows = [row for row in site.rows("exclusions") if row["chart"] is None]
    return sorted(NOON - row["ts"].timestamp() for row in rows)


def test_rank_counts_the_copy_that_is_not_held_and_uses_up_no_limit(spark, offline):
    offline.define(DEPLOYMENT + "  once: {sum: points, limits: [{per: [item_id], every: 24h}]}\n")
    found = offline.rank([*FIRST, *SECOND, score("m0", "ann", 900, 99)], NOON)
    assert [dict(entries) for entries in found.values()] == [HONEST] * 3


@pytest.mark.slow
def test_a_held_copy_through_ticks_runs_decisions_and_the_audit(site, spark):
    site.define(DEPLOYMENT)
    site.load(FIRST)
    site.hourly(NOON)
    site.load(SECOND)
    with ticking(site, spark) as (_, tick):
        tick(NOON + 1)
        assert boards(site) == [HONEST] * 2
        site.hourly(NOON + 2)
        assert (boards(site), duplicates(site)) == ([HONEST] * 2, [59])
        assert queue(site) == [("m1", 901, True), ("m2", 902, True)]

        site.run("moderate", "approve", "m1", "m3", "--why", "the replay is clean")
        site.run("moderate", "refuse", "m2", "--why", "an edited save")
        assert queue(site) == []
        tick(NOON + 3)
        assert site.scores(chart="total") == HONEST | {"ann": 901}
    site.hourly(NOON + 4)
    assert (boards(site), duplicates(site)) == ([HONEST | {"ann": 901}] * 2, [59, 60])

    # Bob's score is stored as a duplicate of his held copy, as a lake of format 1 may have it.
    events = spark.read.format("delta").load(site.lake.path("events"))
    wrong = events.where("points = 20").select(
        *("ts", "log_position", "log_sequence"),
        F.lit("duplicate").alias("reason"),
        F.col("log_position").alias("found_at"),
        F.lit(site.deployment.definition).alias("definition"),
    )
    table_writer(wrong, site.lake, "exclusions").mode("append").save(site.lake.path("exclusions"))
    site.nightly(NOON + 5, "--only", "audit")
    assert (boards(site), duplicates(site)) == ([HONEST | {"ann": 901}] * 2, [59, 60])
    assert site.reconciled("repaired_items") == (1,)


@pytest.mark.release
def test_a_held_copy_does_not_keep_out_the_one_that_an_unload_frees(site):
    site.define(DEPLOYMENT)
    first = site.file([score("m1", "ann", 10, 60)])
    site.run("load", first, site.file([score("m1", "ann", 11, 59), score("m1", "ann", 901, 61)]))
    site.hourly(NOON)
    site.run("unload", first, "--as-of", iso(NOON + 1))
    assert boards(site) == [{"ann": 11}] * 2
