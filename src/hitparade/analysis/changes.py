"""Finds the scores that differ between an earlier run's snapshot and the latest, without Spark."""

import math
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

from hitparade.config.chart import Chart
from hitparade.config.model import ALL
from hitparade.config.windows import Decay, Window
from hitparade.lake.moderation import read_moderation
from hitparade.lake.read_only import ReadOnlyLake
from hitparade.lake.runs import Run, read_runs
from hitparade.lake.selections import Selection, holds, stored_dimensions
from hitparade.lake.sql import sql_name, sql_time

_ROUNDING = "0.000002"


class ChangedScore(NamedTuple):
    values: tuple[str, ...]
    item_id: str
    score: Decimal | None
    """This is None if the board no longer lists the item."""


def changed_scores(
    lake: ReadOnlyLake, chart: Chart, window: Window, since: Run | None, latest: Run, *, ignores_decay: bool
) -> Iterator[ChangedScore]:
    """Yields the changed scores, and also those of which it cannot know what the earlier export held."""
    moderation = read_moderation(lake)
    key = [f"d{number}" for number in range(len(chart.by))] + ["item_id"]
    moderated = {
        d.id
        for d in moderation.decisions
        if since and d.field == "item_id" and d.decided_at > since.finished_at
    }

    def rows(table: str, run: Run, old: str, new: str, doubt: str = "0") -> str:
        stored = stored_dimensions(lake, table)
        columns = [
            f"coalesce({sql_name(stored[d.lower()])}, '{ALL}')" if d.lower() in stored else f"'{ALL}'"
            for d in chart.by
        ]
        named = ", ".join(
            f"{column} AS {name}" for column, name in zip([*columns, "item_id"], key, strict=True)
        )
        board = holds(Selection(chart.name, [window.name], dict.fromkeys(chart.by)), stored)
        return (
            f"SELECT {named}, {old} AS was, {new} AS score, {doubt} AS doubt FROM {table} "
            f"WHERE as_of = {sql_time(run.mark.as_of)} AND {board}"
        )

    parts = [rows("snapshots", latest, "NULL", "score")]
    differs = "was <> score"
    if since:
        is_rerun = any(
            run.number > since.number and run.mark.as_of == since.mark.as_of for run in read_runs(lake)
        )
        parts.append(
            rows("snapshots", since, "score", "NULL", "coalesce(revision, 1) - 1" if is_rerun else "0")
        )
        parts += [rows("restatements", since, "score", "NULL", "1")] if is_rerun else []
        if ignores_decay and isinstance(window.kind, Decay):
            fade = math.exp2((since.mark.as_of - latest.mark.as_of) / window.kind.half_life)
            differs = f"abs(was::DOUBLE * {fade!r} - score::DOUBLE) > {_ROUNDING} + score::DOUBLE * 1e-9"
    keys = ", ".join(key)
    query = (
        f"SELECT {keys}, score, was IS NOT NULL AS was_listed, "
        f"coalesce({differs}, true) OR doubt > 0 AS differs "
        f"FROM (SELECT {keys}, max(was) AS was, max(score) AS score, max(doubt) AS doubt "
        f"FROM ({' UNION ALL '.join(parts)}) GROUP BY {keys}) ORDER BY {keys}"
    )
    for row in lake.scan("snapshots", query, "restatements"):
        item = row["item_id"]
        values = tuple(row[name] for name in key[:-1])
        if item in moderation.hidden:
            if row["was_listed"]:
                yield ChangedScore(values, item, None)
        elif row["differs"] or item in moderated:
            yield ChangedScore(values, item, row["score"])
