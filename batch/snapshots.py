"""Stores the boards of a run as rows of `snapshots`.

Their content does not depend on the order of the runs.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from hitparade.batch.job import Job
from hitparade.batch.restatements import restate
from hitparade.config.model import ALL, Deployment
from hitparade.core.clock import Instant
from hitparade.lake.frames import as_rows_of, delta_writer, sql_time
from hitparade.lake.runs import read_runs, snapshot_times
from hitparade.ranking.columns import any_of, at, switch
from hitparade.ranking.rank import entries
from hitparade.ranking.zones import board_zone, is_closing, span_start
from hitparade.schemas.marks import Mark
from hitparade.schemas.tables import columns


def write_snapshot(
    job: Job, boards: DataFrame, mark: Mark, part: Deployment | None = None, sparing: Collection[str] = ()
) -> None:
    """Replaces the rows of this `as_of`: the final ones of `part`'s windows, or all but the spared."""
    deployment = part or job.deployment
    stored = job.read("snapshots")
    runs = read_runs(job.lake)
    times = {name: snapshot_times(runs, w) for name, w in deployment.windows.items() if name not in sparing}
    rows = _as_rows(job, entries(boards, deployment), deployment, mark)
    local = {name for name, window in deployment.windows.items() if window.local}
    times |= {name: snapshot_times(runs, deployment.windows[name]) for name in local}
    replaced = _rows_at(mark.as_of, deployment.windows if part else None) + " AND is_final" * bool(part)
    for name in sparing:  # In other zones, the period of a local window is still open.
        replaced += f" AND NOT ({_in_windows([name])}{' AND is_final' * (name in local)})"
    rows = rows.where(replaced) if sparing else rows
    if any(run.mark.as_of == mark.as_of for run in runs):
        windows = (each for name in times for each in deployment.windows[name].every_zone())
        published = {each.name for each in windows if mark.as_of in snapshot_times(runs, each)}
        rows = restate(job, stored.where(replaced), rows, mark.as_of, published)
    preceding = {
        w: max(earlier) for w, own in times.items() if (earlier := [t for t in own if t < mark.as_of])
    }
    _replace(job, _with_previous_rank(job, rows, preceding), replaced)

    following = defaultdict(list)
    for window, own in times.items():
        is_whole = not (part and window in local) or mark.as_of in own
        if is_whole and (later := [time for time in own if time > mark.as_of]):
            following[later[0]].append(window)
    for time, names in following.items():
        rows = stored.where(relinked := _rows_at(time, names))
        _replace(job, _with_previous_rank(job, rows, dict.fromkeys(names, mark.as_of)), relinked)


def _as_rows(job: Job, listed: DataFrame, deployment: Deployment, mark: Mark) -> DataFrame:
    windows = deployment.windows.values()
    if depth := deployment.batch.snapshot_top:
        listed = listed.where(F.col("rank") <= depth)
    zone = board_zone(deployment)
    starts = {window.name: span_start(window.kind, mark.as_of, zone) for window in windows}
    period_start = switch(
        (F.col("window") == name, start) for name, start in starts.items() if start is not None
    )
    rows = listed.withColumns(
        {
            "as_of": at(mark.as_of),
            "period_start": period_start.cast("timestamp"),
            "is_final": any_of(
                (F.col("window") == w.name) & is_closing(w, mark.as_of, zone) for w in windows
            ),
            "definition": F.lit(job.deployment.definition),
            "revision": F.lit(1),
            "log_position": F.lit(mark.position).cast("long"),
        }
    )
    return as_rows_of(rows, job.lake, "snapshots")


def _rows_at(as_of: Instant, windows: Iterable[str] | None) -> str:
    return f"as_of = {sql_time(as_of)}" + ("" if windows is None else f" AND {_in_windows(windows)}")


def _in_windows(windows: Iterable[str]) -> str:
    """Delta takes the condition as text. A window's name has only letters, digits, _ and -."""
    return f"`window` IN ({', '.join(map(repr, windows))})"


def _replace(job: Job, rows: DataFrame, condition: str) -> None:
    delta_writer(rows).mode("overwrite").option("replaceWhere", condition).save(job.lake.path("snapshots"))


def _with_previous_rank(job: Job, rows: DataFrame, preceding: Mapping[str, Instant]) -> DataFrame:
    """`preceding` has the `as_of` of each window's snapshot before."""
    stored = job.read("snapshots")
    if not preceding:
        return rows
    fixed = {column.name for column in columns("snapshots", job.deployment)}.difference(
        job.deployment.dimensions
    )
    dimensions = [name for name in stored.columns if name not in fixed]

    def key(frame: DataFrame) -> list[Column]:
        """A chart without a dimension is the rollup of one that has gained it, or has since lost it."""
        has = {name.lower() for name in frame.columns}
        values = (F.coalesce(name, F.lit(ALL)) if name.lower() in has else F.lit(ALL) for name in dimensions)
        return [F.col("chart"), F.col("window"), F.col("item_id"), *values]

    was = [f"_was_{number}" for number in range(len(key(stored)))]
    is_preceding = any_of(
        (F.col("window") == w) & (F.col("as_of") == at(time)) for w, time in preceding.items()
    )
    before = stored.where(is_preceding).select(*key(stored), "rank").toDF(*was, "_was_rank")
    linked = rows.join(before, [a == F.col(b) for a, b in zip(key(rows), was, strict=True)], "left")
    comment = rows.schema["previous_rank"].metadata
    previous = F.col("_was_rank").alias("previous_rank", metadata=comment)
    return linked.select(*(previous if name == "previous_rank" else name for name in rows.columns))
