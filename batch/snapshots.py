"""Stores the boards of a run as rows of `snapshots`.

Their content does not depend on the order of the runs.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import partial

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from hitparade.batch.job import Job
from hitparade.batch.previous_ranks import with_previous_ranks
from hitparade.batch.restatements import are_alike, restate
from hitparade.config.model import Deployment
from hitparade.core.clock import Instant
from hitparade.lake.arrivals import files_holding
from hitparade.lake.arrow_files import append_arrow
from hitparade.lake.frames import as_rows_of, delta_writer, save, sql_time
from hitparade.lake.runs import read_runs, snapshot_times
from hitparade.ranking.arrow_rows import ArrowRows
from hitparade.ranking.board_texts import as_entries, cut_to
from hitparade.ranking.columns import any_of, at, switch
from hitparade.ranking.listing import board_columns
from hitparade.ranking.rank import listed_entries
from hitparade.ranking.zones import board_zone, is_closing, span_start
from hitparade.schemas.marks import Mark

_ENTRY_BYTES = 25
_TEXT_PER_FILE = 2_000_000 * _ENTRY_BYTES


def write_snapshot(
    job: Job, boards: DataFrame, mark: Mark, part: Deployment | None = None, sparing: Collection[str] = ()
) -> None:
    """Replaces the rows of this `as_of`: the final ones of `part`'s windows, or all but the spared."""
    deployment = part or job.deployment
    stored = job.read("snapshots")
    runs = read_runs(job.lake)
    times = {name: snapshot_times(runs, w) for name, w in deployment.windows.items() if name not in sparing}
    boards = _dated(job, boards, deployment, mark)
    local = {name for name, window in deployment.windows.items() if window.local}
    times |= {name: snapshot_times(runs, deployment.windows[name]) for name in local}
    replaced = _rows_at(mark.as_of, deployment.windows if part else None) + " AND is_final" * bool(part)
    for name in sparing:  # In other zones, the period of a local window is still open.
        replaced += f" AND NOT ({_in_windows([name])}{' AND is_final' * (name in local)})"
    boards = boards.where(replaced) if sparing else boards
    preceding = {
        w: max(earlier) for w, own in times.items() if (earlier := [t for t in own if t < mark.as_of])
    }
    depth = deployment.batch.snapshot_top
    tasks = _tasks_for(boards, depth)
    if depth:
        boards = ArrowRows.of(boards).each(partial(cut_to, depth)).as_frame(boards.schema)
    is_rerun = any(run.mark.as_of == mark.as_of for run in runs)
    if is_rerun or files_holding(job.lake, "snapshots", "as_of", [mark.as_of]):
        rows = as_rows_of(listed_entries(boards), job.lake, "snapshots")
        if not is_rerun:
            _replace(job, rows, replaced, preceding, tasks)
        elif not are_alike(stored.where(replaced), rows):
            windows = (each for name in times for each in deployment.windows[name].every_zone())
            published = {each.name for each in windows if mark.as_of in snapshot_times(runs, each)}
            rows = restate(job, stored.where(replaced), rows, mark.as_of, published)
            _replace(job, rows, replaced, preceding, tasks)
    else:  # With nothing to replace, the entries never have to be Spark's rows.
        linked = with_previous_ranks(job, boards, as_entries, preceding, tasks)
        append_arrow(linked, job.lake, "snapshots")

    following = defaultdict(list)
    for window, own in times.items():
        is_whole = not (part and window in local) or mark.as_of in own
        if is_whole and (later := [time for time in own if time > mark.as_of]):
            following[later[0]].append(window)
    for time, names in following.items():
        relinked = _rows_at(time, names)
        _replace(job, stored.where(relinked), relinked, dict.fromkeys(names, mark.as_of), tasks)


def _tasks_for(boards: DataFrame, depth: int | None) -> int:
    """Each task writes one file, which must not be so small that the nightly run merges it."""
    length = F.octet_length("_top")
    ((size,),) = boards.agg(F.sum(F.least(length, F.lit(depth and depth * _ENTRY_BYTES)))).collect()
    return 1 + int(size or 0) // _TEXT_PER_FILE


def _dated(job: Job, boards: DataFrame, deployment: Deployment, mark: Mark) -> DataFrame:
    """Gives each board the columns that all its entries have in the table."""
    windows = deployment.windows.values()
    zone = board_zone(deployment)
    starts = {window.name: span_start(window.kind, mark.as_of, zone) for window in windows}
    period_start = switch(
        (F.col("window") == name, start) for name, start in starts.items() if start is not None
    )
    return boards.select(*board_columns(deployment), "_top").withColumns(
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


def _rows_at(as_of: Instant, windows: Iterable[str] | None) -> str:
    return f"as_of = {sql_time(as_of)}" + ("" if windows is None else f" AND {_in_windows(windows)}")


def _in_windows(windows: Iterable[str]) -> str:
    """Delta takes the condition as text. A window's name has only letters, digits, _ and -."""
    return f"`window` IN ({', '.join(map(repr, windows))})"


def _replace(job: Job, rows: DataFrame, condition: str, preceding: Mapping[str, Instant], tasks: int) -> None:
    linked = with_previous_ranks(job, rows, lambda entries: entries, preceding, tasks).as_frame(rows.schema)
    save(delta_writer(linked).mode("overwrite").option("replaceWhere", condition), job.lake, "snapshots")
