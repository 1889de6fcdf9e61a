"""Builds the suite on a run's output. It reads the boards as Redis would get them."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from hitparade.batch.gates.check import Check, Suite
from hitparade.config.gates import Action, Limits
from hitparade.config.model import Deployment
from hitparade.core.console import counted
from hitparade.ranking.arrow_rows import ArrowRows
from hitparade.ranking.board_texts import BoardTexts
from hitparade.ranking.listing import board_columns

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
    lowest_first = [chart.name for chart in deployment.charts.values() if chart.measure == "min"]
    texts = ArrowRows.of(boards.select(F.array(*key).alias("_board"), "chart", "_top"))
    faults = ", ".join(f"`{gate}` int" for gate in _FAULTS)
    inspected = texts.each(partial(_inspect, lowest_first)).as_frame(
        f"_board array<string>, {faults}, _leaders array<string>"
    )
    if leaders is None:
        return inspected.select(*_FAULTS, F.lit(None).cast("double").alias("churn"))
    before = leaders.groupBy(F.array(*key).alias("_board")).agg(F.collect_list("item_id").alias("_before"))
    gone = F.array_except("_before", F.coalesce("_leaders", F.array()))
    both = inspected.join(before, "_board", "full").fillna(0, list(_FAULTS))
    return both.select(*_FAULTS, (F.size(gone) / F.size("_before")).alias("churn"))


def _inspect(lowest_first: list[str], boards: pa.Table) -> pa.Table:
    texts = BoardTexts.of(boards["_top"])
    items = texts.items()
    scores = texts.scores()
    rises = pc.is_in(boards["chart"], pa.array(lowest_first, pa.string())).to_numpy().take(texts.board_of[1:])
    is_reversed = pc.if_else(rises, pc.less(scores[1:], scores[:-1]), pc.greater(scores[1:], scores[:-1]))
    listings = np.sort(texts.board_of << 32 | pc.dictionary_encode(items).indices.to_numpy())
    faulty = {
        "ranks": [
            texts.board_of[texts.written_ranks() != texts.above + 1],
            np.flatnonzero(texts.lengths == 0),
        ],
        "order": [texts.board_of[1:][np.asarray(is_reversed) & (texts.above[1:] > 0)]],
        "items": [listings[1:][listings[1:] == listings[:-1]] >> 32],
    }
    ends = np.append(0, np.cumsum(np.minimum(texts.lengths, LEADERS)))
    leaders = pa.ListArray.from_arrays(ends, items.filter(texts.above < LEADERS))
    flags = {gate: np.isin(np.arange(len(boards)), np.concatenate(own)) for gate, own in faulty.items()}
    return pa.table({"_board": boards["_board"], **flags, "_leaders": leaders})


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
