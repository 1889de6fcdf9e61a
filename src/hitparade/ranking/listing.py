"""Chooses the entries of a window's boards, and gives them their exact scores."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import TypeAlias, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hitparade.config.chart import Chart, Segment
from hitparade.config.model import Deployment
from hitparade.config.windows import Velocity, Window
from hitparade.ranking.limbs import EXACT
from hitparade.ranking.market import rest_of_board
from hitparade.ranking.rendering import Rendered, render
from hitparade.ranking.score import event_counts, exact_means, exact_scores, scores
from hitparade.ranking.segments import SegmentedRows
from hitparade.ranking.totals import REACHED, Numbers, Totals

Hidden: TypeAlias = Collection[str]
"""These are items that no board lists. They still count towards the market of a velocity."""

SMALLEST = 5e-7  # Anything smaller rounds to a score of zero.

_Scores = TypeVar("_Scores", float, Numbers)


def board_columns(deployment: Deployment) -> list[str]:
    return ["chart", "window", *deployment.dimensions]


def rendered_schema(deployment: Deployment) -> str:
    """Returns the schema of rendered boards, which have one row each.

    `_top` has the entries as JSON: [[1,"item","12.5"],...]. On a velocity board, `_counts` has their sums of
    the last 24 hours: ["40",...].
    """
    return ", ".join(f"`{name}` string" for name in (*board_columns(deployment), "_top", "_counts"))


def list_sums(
    totals: Totals,
    segmented: SegmentedRows,
    markets: Mapping[str, Numbers],
    shown: Numbers,
    window: Window,
    deployment: Deployment,
) -> Iterator[Rendered]:
    """Yields the boards of summed charts. `markets` has the `market_sums` of the segments.

    Under `at_most`, the labels have the number of each item's `group`.
    """
    charts = [deployment.charts[segment.chart] for segment in segmented.segments]
    lengths = _lengths(segmented.segments, window, deployment)
    is_mean = np.array([chart.measure == "mean" for chart in charts])
    caps = _caps(charts)
    parts = []
    if (lengths * ~is_mean).any():
        rest = rest_of_board(totals, segmented.numbers, markets, window)
        doubles = np.where(shown, scores(totals, window, rest), 0.0)
        depths = np.where(lengths * caps, len(totals), lengths)  # Any number may be passed over.
        chosen = _near_the_top(doubles, segmented, depths * ~is_mean)
        parts.append((chosen, exact_scores(totals.take(chosen), window, doubles.take(chosen))))
    if (lengths * is_mean).any():
        fewest = np.where(lengths * is_mean, [chart.min_events for chart in charts], np.inf)
        chosen = np.flatnonzero(shown & (event_counts(totals, window) >= fewest.take(segmented.numbers)))
        parts.append((chosen, exact_means(totals.take(chosen), window)))
    for chosen, exact in parts:
        numbers = segmented.numbers.take(chosen)
        entries = {"segment": numbers, "score": exact, "item_id": totals.labels["item_id"].take(chosen)}
        if isinstance(window.kind, Velocity):
            entries["count"] = _day_sums(totals.take(chosen), numbers, segmented.segments, deployment)
        if "group" in totals.labels.column_names:
            entries["group"] = totals.labels["group"].take(chosen)
        times = totals.terms[REACHED].take(chosen) if REACHED in totals.terms else None
        yield from render(pa.table(entries), lengths, times=times, caps=caps)


def list_picks(
    entries: pa.Table, segments: Sequence[Segment], window: Window, deployment: Deployment
) -> Iterator[Rendered]:
    """Renders boards whose items have one score each.

    `entries` has the columns `segment`, `item_id`, `score` and `set_at`, and under `at_most`, `group`.
    """
    charts = [deployment.charts[segment.chart] for segment in segments]
    numbers = entries["segment"].to_numpy()
    lowest_first = np.array([chart.measure == "min" for chart in charts], bool).take(numbers)
    earliest_first = np.array([chart.ties == "earliest" for chart in charts], bool).take(numbers)
    times = entries["set_at"].to_numpy() * earliest_first
    return render(entries, _lengths(segments, window, deployment), lowest_first, times, _caps(charts))


def _caps(charts: Sequence[Chart]) -> Numbers:
    return np.array([chart.at_most.entries if chart.at_most else 0 for chart in charts], np.int64)


def _near_the_top(doubles: Numbers, segmented: SegmentedRows, lengths: Numbers) -> Numbers:
    """Returns the rows that could be listed, so that only those are made exact and sorted."""
    floors = np.where(lengths, SMALLEST, np.inf)
    listable = np.flatnonzero(doubles > floors.take(segmented.numbers))
    doubles = doubles.take(listable)
    segmented = SegmentedRows(segmented.segments, segmented.numbers.take(listable))
    for number, (rows, length) in enumerate(zip(segmented.rows(), lengths.tolist(), strict=True)):
        if 0 < length < len(rows):
            floors[number] = just_below(float(np.partition(doubles.take(rows), -length)[-length]))
    return np.asarray(listable[doubles > floors.take(segmented.numbers)])


def _day_sums(
    listed: Totals, numbers: Numbers, segments: Sequence[Segment], deployment: Deployment
) -> pa.Array:
    """Returns each row's sum of the last 24 hours, or null where its chart has no such window."""
    sums = pa.nulls(len(listed), EXACT)
    for day in {chart.last_day for chart in deployment.charts.values() if chart.last_day}:
        owners = {chart.name for chart in deployment.charts.values() if chart.last_day == day}
        has_it = np.array([segment.chart in owners for segment in segments])
        sums = pc.if_else(has_it.take(numbers), exact_scores(listed, day, np.empty(0)), sums)
    return sums


def just_below(score: _Scores) -> _Scores:
    """Lowers a score by more than a double can be off from the exact score."""
    lowered: _Scores = score - abs(score) * 1e-12 - 2e-6
    return lowered


def _lengths(segments: Sequence[Segment], window: Window, deployment: Deployment) -> Numbers:
    """Returns the length of each segment's board, or zero where its chart lacks the window."""
    charts = deployment.charts.values()
    by_chart = {chart.name: chart.length(window) * (window in chart.windows) for chart in charts}
    return np.array([by_chart[segment.chart] for segment in segments], np.int64)
