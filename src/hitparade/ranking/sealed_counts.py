"""Estimates the market's slow count for sealed events, where the seal was made without it.

Events are sealed when retention removes them from the log, and only their standings are kept.
"""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from hitparade.config.chart import ONE
from hitparade.config.model import Deployment
from hitparade.config.windows import Velocity
from hitparade.ranking.columns import on_charts
from hitparade.ranking.terms import FadedSum


def with_slow_counts(sealed: DataFrame, deployment: Deployment) -> DataFrame:
    """Fills in the count, or an item's usual rate would hold the sealed events while the market's did not.

    A chart that sums ones has the count already, as its slow sum. Any other gets the count that a steady
    stream of events at its fast rate would give, since a sum of amounts says nothing of their number.
    """
    for chart in deployment.charts.values():
        for kind in (window.kind for window in chart.windows):
            if not (isinstance(kind, Velocity) and kind.market):
                continue
            slow_sum = F.col(FadedSum(kind.slow).column)
            fast_count = F.col(FadedSum(kind.fast, of_ones=True).column)
            count = slow_sum if chart.value == ONE else fast_count * (kind.slow / kind.fast)
            is_in_usual_rate = on_charts([chart.name]) & slow_sum.isNotNull()
            name = FadedSum(kind.slow, of_ones=True).column
            sealed = sealed.withColumn(name, F.coalesce(name, F.when(is_in_usual_rate, count)))
    return sealed
