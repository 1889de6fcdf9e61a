"""Labels compare in any letter case, and other text does not."""

import pytest
from pyspark.sql import functions as F

from hitparade.config.loader import parse_deployment
from hitparade.config.spelling import FIRST_SPELLING
from hitparade.ranking.expressions import check_expressions, value_on


def deployment_where(condition):
    return parse_deployment(f"""
name: labels
fields: {{status: label, day: label, note: string}}
windows: {{all: {{all_time: true}}}}
charts:
  sold:
    sum: 1
    where: >-
      {condition}
""")


@pytest.mark.parametrize(
    ("condition", "holds"),
    [
        ("type = 'WatchEvent'", True),
        ("status <> 'Geöffnet'", False),
        ("`Status` IN ('Paid', 'GEÖFFNET')", True),
        ("status NOT IN ('Paid', 'Geöffnet')", False),
        ("type LIKE 'Watch%' AND type RLIKE '^Watch' AND endswith(type, 'Event')", True),
        ("CASE type WHEN 'WatchEvent' THEN true ELSE false END", True),
        ("coalesce(status, 'None') = 'Geöffnet' AND upper(type) = 'WATCHEVENT'", True),
        ("array_contains(array('WatchEvent'), type) AND map('WatchEvent', 5)[type] = 5", True),
        ("element_at(map('a', 1, 'WatchEvent', 5), type) = 5 AND length(md5(type)) = 32", True),
        ("decode(type, 'WatchEvent', true, false) AND concat(type, '-', item_id) = 'WatchEvent-mug'", True),
        ("type = note", True),
        ("type = 'WatchEvent' AND item_id = 'MUG'", False),
        ("day = 'Mon' AND day(ts + interval 1 day) > 0 AND extract(day FROM ts) > 0 -- type", True),
    ],
)
def test_a_condition(spark, condition, holds):
    deployment = deployment_where(condition)
    check_expressions(spark, deployment)
    texts = {"type": "watchevent", "status": "geöffnet", "day": "mon", "note": "WatchEvent", "item_id": "mug"}
    columns = [
        F.concat(F.lit(text), F.repeat(F.lit("x"), F.col("id").cast("int"))).alias(name)
        for name, text in texts.items()
    ]
    events = spark.range(1).select(
        *columns, F.timestamp_seconds("id").alias("ts"), (F.col("id") + 1).alias("log_position")
    )
    assert (events.select(value_on(deployment.charts["sold"], events)).first()[0] == 1) == holds


def test_only_a_chart_that_counts_otherwise_than_in_the_first_release_is_a_new_definition():
    same, other = map(deployment_where, ("type = 'buy'", "type = 'Buy'"))
    assert same.definition == FIRST_SPELLING.definition(same)
    assert other.definition != FIRST_SPELLING.definition(other)
