"""Builds the suite on a run's output. It reads the boards as Redis would get them."""

from collections.abc import Mapping

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from hitparade.batch.gates.check import Check, Suite
from hitparade.config.gates import Action, Limits
from hitparade.config.model import Deployment
from hitparade.core.console import counted
from hitparade.ranking.columns import on_charts
from hitparade.ranking.listing import board_columns
from hitparade.schemas.tables import SCORE

LEADERS = 10
"""Churn is the share of a board's first ten that are no longer among them."""

_FAULTS = {
    "ranks": "ranks do not run 1, 2, 3",
    "order": "scores are out of order",
    "items": "an item is listed twice",
}


def inspect(boards: DataFrame, leaders: DataFrame | None, deployment: Deployment) -> DataFrame:
    """Returns a row for each board, with 1 or 0 for each fault, and its churn since the earlier `leaders`."""
    key = board_columns(deployment)
    parts = boards.select(*key, F.from_json("_top", "array<array<string>>").alias("_entries")).select(
        *key,
        F.transform("_entries", lambda entry: F.get(entry, 0).try_cast("integer")).alias("_ranks"),
        F.transform("_entries", lambda entry: F.get(entry, 1)).alias("_items"),
        F.transform("_entries", lambda entry: F.get(entry, 2).try_cast(SCORE)).alias("_scores"),
    )
    lowest_first = on_charts(chart.name for chart in deployment.charts.values() if chart.measure == "min")
    in_order = F.when(lowest_first, F.sort_array("_scores")).otherwise(F.sort_array("_scores", asc=False))
    is_sound = {
        "ranks": F.col("_ranks") == F.sequence(F.lit(1), F.size("_ranks")),
        "order": F.col("_scores") == in_order,
        "items": F.size(F.array_distinct("_items")) == F.size("_items"),
    }
    inspected = parts.select(
        F.array(*key).alias("_board"),
        *(F.when(holds, 0).otherwise(1).alias(gate) for gate, holds in is_sound.items()),
        F.slice("_items", 1, LEADERS).alias("_leaders"),
    )
    if leaders is None:
        return inspected.select(*_FAULTS, F.lit(None).cast("double").alias("churn"))
    before = leaders.groupBy(F.array(*key).alias("_board")).agg(F.collect_list("item_id").alias("_before"))
    gone = F.array_except("_before", F.coalesce("_leaders", F.array()))
    both = inspected.join(before, "_board", "full").fillna(0, list(_FAULTS))
    return both.select(*_FAULTS, (F.size(gone) / F.size("_before")).alias("churn"))


def boards_suite(inspected: DataFrame, rules: Mapping[str, Action], churn: Limits) -> Suite:
    ((boards, compared),) = inspected.agg(F.count("*"), F.count("churn")).collect()
    checks = [_fault_check(gate, rules[gate]) for gate in _FAULTS if boards and gate in rules]
    checks += [_churn_check(action, limit) for action, limit in churn.items() if compared]
    return Suite("boards", inspected, checks)


def _fault_check(gate: str, action: Action) -> Check:
    return Check(
        gate,
        action,
        "ExpectColumnSumToBeBetween",
        {"column": gate, "max_value": 0},
        lambda boards: f"{_FAULTS[gate]} on {counted(int(boards), 'board')}",
    )


def _churn_check(action: Action, limit: float) -> Check:
    return Check(
        "churn",
        action,
        "ExpectColumnMeanToBeBetween",
        {"column": "churn", "max_value": limit},
        lambda share: f"a share of {share:.3g} left the boards' first {LEADERS} places, above {limit:g}",
    )
