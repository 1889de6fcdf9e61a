"""Puts the entries of a window's boards in order, and renders each board as the text that Redis holds."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hitparade.charts.limbs import EXACT
from hitparade.charts.market import rest_of_board
from hitparade.charts.places import Placed, dimension_values
from hitparade.charts.score import event_counts, exact_means, exact_scores, scores
from hitparade.charts.totals import Numbers, Totals
from hitparade.config.model import Deployment, Place
from hitparade.config.windows import Velocity, Window

Hidden: TypeAlias = Collection[str]
"""Items that no board lists. They still count towards the market of a velocity."""

_NEEDS_ESCAPES = r'["\\\x00-\x1f]'
_BOARDS_PER_BATCH = 100
_SMALLEST = 5e-7  # that rounds to a score above zero


def board_columns(deployment: Deployment) -> list[str]:
    return ["chart", "window", *deployment.dimensions]


def rendered_schema(deployment: Deployment) -> str:
    """A row for each board, with its entries in `_top` as JSON: [[1,"item","12.5"],...].

    On a velocity board, `_counts` has their sums of the last 24 hours: ["40",...].
    """
    return ", ".join(f"`{name}` string" for name in (*board_columns(deployment), "_top", "_counts"))


def list_sums(
    totals: Totals,
    placed: Placed,
    markets: Mapping[str, Numbers],
    deployment: Deployment,
    hidden: Hidden = (),
) -> Iterator[pa.RecordBatch]:
    """The boards of places of `sum` and `mean` charts. `markets` has the `market_sums` of the places."""
    charts, rows_by_place = [deployment.charts[place.chart] for place in placed.places], placed.rows()
    shown, is_mean = is_shown(totals, hidden), np.array([chart.measure == "mean" for chart in charts])
    for window in deployment.windows.values():
        lengths = _lengths(placed.places, window, deployment)
        parts = []
        if (lengths * ~is_mean).any():
            rest = rest_of_board(totals, placed.numbers, markets, window)
            doubles = np.where(shown, scores(totals, window, rest), 0.0)
            chosen = _near_the_top(doubles, rows_by_place, placed, lengths * ~is_mean)
            parts.append((chosen, exact_scores(totals.take(chosen), window, doubles.take(chosen))))
        if (lengths * is_mean).any():
            fewest = np.where(lengths * is_mean, [chart.min_events for chart in charts], np.inf)
            chosen = np.flatnonzero(shown & (event_counts(totals, window) >= fewest.take(placed.numbers)))
            parts.append((chosen, exact_means(totals.take(chosen), window)))
        for chosen, exact in parts:
            numbers = placed.numbers.take(chosen)
            entries = {"place": numbers, "score": exact, "item_id": totals.labels["item_id"].take(chosen)}
            if isinstance(window.kind, Velocity):
                entries["count"] = _day_sums(totals.take(chosen), numbers, placed.places, deployment)
            yield from render(pa.table(entries), [("score", "descending")], placed.places, window, deployment)


def is_shown(totals: Totals, hidden: Hidden) -> Numbers:
    if not hidden:
        return np.ones(len(totals), bool)
    return np.asarray(~pc.is_in(totals.labels["item_id"], pa.array(hidden, pa.string())).to_numpy())


def _near_the_top(
    doubles: Numbers, rows_by_place: list[Numbers], placed: Placed, lengths: Numbers
) -> Numbers:
    """Only what could be listed is made exact, and sorted."""
    floors = np.where(lengths, _SMALLEST, np.inf)
    for number, (rows, length) in enumerate(zip(rows_by_place, lengths, strict=True)):
        if 0 < length < len(rows):
            floors[number] = max(just_below(last_score(doubles.take(rows), length)), _SMALLEST)
    return np.flatnonzero(doubles > floors.take(placed.numbers))


def _day_sums(listed: Totals, numbers: Numbers, places: Sequence[Place], deployment: Deployment) -> pa.Array:
    """Null where the chart has no such window."""
    sums = pa.nulls(len(listed), EXACT)
    for day in {chart.last_day for chart in deployment.charts.values() if chart.last_day}:
        has_it = np.array([deployment.charts[place.chart].last_day == day for place in places])
        sums = pc.if_else(has_it.take(numbers), exact_scores(listed, day, np.empty(0)), sums)
    return sums


def last_score(doubles: Numbers, length: int) -> float:
    """On a board of that length; zero if it is not full."""
    above_zero = doubles[doubles > 0]
    return float(np.partition(above_zero, -length)[-length]) if len(above_zero) >= length else 0.0


def just_below(score: float) -> float:
    """By more than a double can be off from the exact score."""
    return score * (1 - 1e-12) - 2e-6


def render(
    entries: pa.Table,
    order: Sequence[tuple[str, str]],
    places: Sequence[Place],
    window: Window,
    deployment: Deployment,
) -> Iterator[pa.RecordBatch]:
    """`entries` has `item_id`, `score`, the columns of `order`, and `place`: an index into `places`."""
    entries = entries.combine_chunks()
    in_order = pc.sort_indices(entries, [("place", "ascending"), *order, ("item_id", "ascending")]).to_numpy()
    counts = np.bincount(entries["place"].to_numpy(), minlength=len(places))
    lengths, starts = np.minimum(counts, _lengths(places, window, deployment)), np.cumsum(counts) - counts
    filled = np.flatnonzero(lengths)
    for first in range(0, len(filled), _BOARDS_PER_BATCH):
        numbers = filled[first : first + _BOARDS_PER_BATCH]
        offsets = np.concatenate([[0], np.cumsum(lengths[numbers])])
        above = np.arange(offsets[-1]) - np.repeat(offsets[:-1], lengths[numbers])
        rows = in_order.take(np.repeat(starts[numbers], lengths[numbers]) + above)
        texts = _entry_texts(above + 1, entries["item_id"].take(rows), entries["score"].take(rows))
        sums = pa.nulls(len(numbers), pa.string())
        if "count" in entries.column_names:
            sums = _arrays(offsets, _concat('"', _digits(entries["count"].take(rows)), '"'))
        boards = [
            {"chart": place.chart, "window": window.name, **dimension_values(place, deployment)}
            for place in (places[number] for number in numbers)
        ]
        schema = pa.schema((name, pa.string()) for name in board_columns(deployment))
        batch = pa.RecordBatch.from_pylist(boards, schema)
        yield batch.append_column("_top", _arrays(offsets, texts)).append_column("_counts", sums)


def _lengths(places: Sequence[Place], window: Window, deployment: Deployment) -> Numbers:
    """Zero where the chart lacks the window."""
    charts = deployment.charts.values()
    by_chart = {chart.name: chart.length(window) * (window in chart.windows) for chart in charts}
    return np.array([by_chart[place.chart] for place in places], np.int64)


def _entry_texts(ranks: Numbers, items: pa.ChunkedArray, exact: pa.ChunkedArray) -> pa.Array:
    items = items.combine_chunks().cast(pa.string())
    is_odd = pc.match_substring_regex(items, _NEEDS_ESCAPES)
    if odd := items.filter(is_odd).to_pylist():
        escaped = pa.array([json.dumps(item, ensure_ascii=False)[1:-1] for item in odd])
        items = pc.replace_with_mask(items, is_odd, escaped)
    return _concat("[", pa.array(ranks).cast(pa.string()), ',"', items, '","', _digits(exact), '"]')


def _digits(exact: pa.ChunkedArray) -> pa.Array:
    return pc.ascii_rtrim(pc.ascii_rtrim(exact.combine_chunks().cast(pa.string()), "0"), ".")


def _arrays(offsets: Numbers, members: pa.Array) -> pa.Array:
    return _concat("[", pc.binary_join(pa.ListArray.from_arrays(offsets, members), ","), "]")


def _concat(*parts: pa.Array | str) -> pa.Array:
    return pc.binary_join_element_wise(*parts, "")
