"""Spark and Python number the periods of calendar limits alike."""

import random

import pytest
from pyspark.sql import functions as F

from hitparade.config.windows import Calendar, LocalZones
from hitparade.core.clock import DAY, YEARS
from hitparade.ranking.limit_periods import local_start, numbers_between, period_number, span_of

ZONES = LocalZones(
    "country", (("cl", "America/Santiago"), ("ki", "Pacific/Kiritimati"), ("np", "Asia/Kathmandu"))
)


@pytest.mark.parametrize("unit", ["day", "week", "month"])
def test_a_period_changes_exactly_at_local_midnight_and_its_span_holds_it(spark, unit):
    calendar = Calendar(unit, "Europe/London", local=ZONES)
    rng = random.Random(1)
    events = [(None, YEARS.start)]
    for _ in range(400):
        country = rng.choice(["cl", "ki", "np", "de", None])
        start = calendar.local_to(country).start(19_700 * DAY + rng.randrange(400 * DAY))
        events += [(country, start - 1), (country, start)]
    frame = spark.createDataFrame(events, "country string, time long").withColumn(
        "ts", F.timestamp_micros("time")
    )
    numbers = [number for (number,) in frame.select(period_number(calendar)).collect()]
    assert [after - before for before, after in zip(numbers[1::2], numbers[2::2], strict=True)] == [1] * 400
    starts = [start for (start,) in frame.select(*local_start(calendar)).collect()]
    assert starts[2::2] == [time for _, time in events[2::2]]
    for (country, time), number in zip(events, numbers, strict=True):
        start, end = span_of(calendar, range(number, number + 1))
        assert start <= time < end
        assert list(numbers_between(calendar.local_to(country), time, time)) == [number]
