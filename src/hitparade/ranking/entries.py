"""Works out every item's score, for the charts with `every_item`. The deployment here has only those.

A leaderboard lists all items of one segment in one period. A part is what an event, or a row of the
standings, brings to an item on a leaderboard, and parts merge in any order.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from hitparade.config.chart import Segment
from hitparade.config.model import Deployment
from hitparade.config.periods import Period
from hitparade.ranking.aggregate import pick_charts, pick_columns, sum_charts, winner
from hitparade.ranking.columns import any_of, at, on_charts, switch, union
from hitparade.ranking.contributions import contributions
from hitparade.ranking.duplicates import DELIVERY, dated_near
from hitparade.ranking.limbs import joined
from hitparade.ranking.pinning import broadcast_if_few
from hitparade.ranking.segments import SEGMENT, SEPARATOR, rolled_up, segment_of
from hitparade.ranking.standings import Advance, Excluded, Standings, counted_events
from hitparade.ranking.terms import covered_by, terms_of
from hitparade.schemas.marks import Mark
from hitparade.schemas.tables import SCORE, SHOWN

LEADERBOARD = "_leaderboard"

_KEY = ("chart", LEADERBOARD, "item_id")
_NOTHING = {"_value": SCORE, "ts": "timestamp", "event_id": "string", SHOWN: "string"}


def read_leaderboard(
    key: bytes, periods: Sequence[Period], deployment: Deployment
) -> tuple[Period, Segment] | None:
    """Returns the period and the segment that a key names, or None if it is of none of these periods."""
    segment_key, _, label = key.rpartition(SEPARATOR)
    segment = segment_of(segment_key, deployment)
    for period in periods:
        if period.chart == segment.chart and _label(period) == label.decode():
            return period, segment
    return None


def of_events(events: DataFrame, periods: Sequence[Period], deployment: Deployment) -> DataFrame:
    """Returns the parts that counted events bring to these periods."""
    groups: dict[tuple[str, str], list[Period]] = {}
    for period in periods:
        groups.setdefault((period.chart, period.window), []).append(period)
    labels = (
        F.when(on_charts([chart]), switch((_holds(period), _label(period)) for period in own))
        for (chart, _), own in groups.items()
    )
    rows = contributions(events, list(deployment.charts.values()), deployment)
    is_idle = on_charts(chart.name for chart in sum_charts(deployment)) & (F.col("_value") == 0)
    return _parts(
        rows.where(~is_idle).withColumn("_period", F.explode(F.array(*labels).cast("array<string>"))),
        deployment,
    )


def of_standings(standings: Standings, periods: Sequence[Period], deployment: Deployment) -> DataFrame:
    """Returns the parts that the standings bring to those periods that were open at their time."""
    parts = []
    for window in deployment.windows.values():
        start = window.start(standings.mark.as_of)
        if not (open_ones := [p for p in periods if (p.window, p.start) == (window.name, start)]):
            continue
        charts = {period.chart for period in open_ones}
        rows = standings.rows.withColumn("_period", F.lit(_label(open_ones[0])))
        if summed := charts.intersection(chart.name for chart in sum_charts(deployment)):
            sums = rows.where(on_charts(summed)).withColumn(
                "_value", joined(t.column for t in terms_of(window))
            )
            has_changed = F.col("ts").isNotNull() if "ts" in sums.columns else F.lit(False)
            parts.append(_parts(sums.where((F.col("_value") != 0) | has_changed), deployment))
        if picked := charts - summed:
            parts.append(_parts(rows.where(on_charts(picked) & (F.col("window") == window.name)), deployment))
    columns = ", ".join(f"{name} {kind}" for name, kind in _NOTHING.items())
    none = standings.rows.sparkSession.createDataFrame(
        [], f"chart string, {LEADERBOARD} binary, item_id string, {columns}"
    )
    return reduce(DataFrame.unionByName, parts or [none])


def of_ended(
    log: DataFrame, excluded: Excluded, mark: Mark, periods: Sequence[Period], deployment: Deployment
) -> list[DataFrame]:
    """Returns the parts, read from the log, of any periods that had ended by `mark`. Standings lack those."""
    if not (ended := [period for period in periods if has_ended(period, mark)]):
        return []
    events = counted_events(log, excluded, deployment, covered_by(mark) & dated_in(ended))
    return [of_events(events, ended, deployment)]


def touched_entries(
    log: DataFrame, old: Mark, step: Advance, periods: Sequence[Period], deployment: Deployment
) -> DataFrame:
    """Returns the key of each entry that the step from `old` may have changed, or a tick meanwhile.

    Those are the entries of all events since, even of ones that do not count, and of those judged anew.
    """
    events = log.where(~covered_by(old))
    if findings := [each for each in (step.found, step.verdicts) if each is not None]:
        rejudged = union(findings, "ts", *DELIVERY).where(covered_by(old))
        near = log.where(dated_near(rejudged, 0))
        events = events.unionByName(near.join(rejudged.select(DELIVERY), DELIVERY, "left_semi"))
    charts = {name: chart.without_verdicts for name, chart in deployment.charts.items()}
    return of_events(events, periods, replace(deployment, charts=charts)).select(*_KEY).distinct()


def merge_touched(parts: DataFrame, touched: DataFrame, deployment: Deployment) -> DataFrame:
    """Merges the parts of the `touched` entries. One that has none gets a null value."""
    merged = merge(parts.join(broadcast_if_few(touched), list(_KEY), "left_semi"), deployment)
    return touched.join(merged, list(_KEY), "left")


def has_ended(period: Period, mark: Mark) -> bool:
    return period.end is not None and period.end < mark.as_of


def dated_in(periods: Sequence[Period]) -> Column:
    return any_of(map(_holds, {(p.start, p.end): p for p in periods}.values()))


def merge(parts: DataFrame, deployment: Deployment) -> DataFrame:
    """Merges the parts of each item on each leaderboard into one."""
    merged = []
    if charts := sum_charts(deployment):
        entries = parts.where(on_charts(chart.name for chart in charts)).groupBy(*_KEY)
        merged.append(_completed(entries.agg(F.sum("_value").alias("_value"), F.max("ts").alias("ts"))))
    if charts := pick_charts(deployment):
        entries = parts.where(on_charts(chart.name for chart in charts)).groupBy(*_KEY)
        won = entries.agg(winner(deployment))
        merged.append(
            _completed(won.select(*_KEY, *(f"_winner.{name}" for name in pick_columns(deployment))))
        )
    return reduce(DataFrame.unionByName, merged)


def _label(period: Period) -> str:
    return f"{period.window}:{period.start}"


def _holds(period: Period) -> Column:
    begun = F.lit(True) if period.start is None else F.col("ts") >= at(period.start)
    return begun if period.end is None else begun & (F.col("ts") < at(period.end))


def _completed(rows: DataFrame) -> DataFrame:
    return rows.withColumns(
        {n: F.lit(None).cast(kind) for n, kind in _NOTHING.items() if n not in rows.columns}
    )


def _parts(rows: DataFrame, deployment: Deployment) -> DataFrame:
    segmented = rolled_up(
        rows.where(F.col("_period").isNotNull()), list(deployment.charts.values()), deployment
    )
    leaderboard = F.concat(SEGMENT, F.lit(SEPARATOR), F.col("_period").cast("binary")).alias(LEADERBOARD)
    return _completed(segmented).select(
        "chart", leaderboard, "item_id", *(F.col(n).cast(kind) for n, kind in _NOTHING.items())
    )
