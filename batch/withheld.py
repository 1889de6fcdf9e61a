"""Records how locked final boards would differ, in place of restating them."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from hitparade.batch.job import Job
from hitparade.config.model import Deployment
from hitparade.core.clock import format_instant
from hitparade.core.console import counted, note
from hitparade.lake.frames import as_rows_of, delta_writer, save, sql_time
from hitparade.ranking.listing import board_columns
from hitparade.ranking.pinning import Pins
from hitparade.ranking.rank import entries
from hitparade.ranking.zones import board_zone, is_closing
from hitparade.schemas.marks import Mark


def record_withheld(
    job: Job, boards: DataFrame, mark: Mark, window: str, part: Deployment | None = None
) -> None:
    """Replaces the period's rows of `withheld`. `boards` are those that would have been stored."""
    deployment = part or job.deployment
    if window not in deployment.windows:
        return
    is_final = is_closing(deployment.windows[window], mark.as_of, board_zone(deployment))
    listed = entries(boards, deployment).where((F.col("window") == window) & is_final)
    if depth := deployment.batch.snapshot_top:
        listed = listed.where(F.col("rank") <= depth)
    of_period = f"as_of = {sql_time(mark.as_of)} AND `window` = {window!r}"
    key = [*board_columns(job.deployment), "item_id"]
    locked = job.read("snapshots").where(f"{of_period} AND is_final").select(*key, "rank", "score")
    withheld = listed.withColumnsRenamed({"rank": "withheld_rank", "score": "withheld_score"})
    numbers = ("rank", "score", "withheld_rank", "withheld_score")
    both = locked.unionByName(withheld, allowMissingColumns=True).groupBy(key)
    pairs = both.agg(*(F.max(name).alias(name) for name in numbers))
    is_same = F.col("rank").eqNullSafe(F.col("withheld_rank")) & (F.col("score") == F.col("withheld_score"))
    origin = {
        "as_of": F.timestamp_micros(F.lit(mark.as_of)),
        "definition": F.lit(job.deployment.definition),
        "log_position": F.lit(mark.position).cast("long"),
    }
    with Pins() as pins:
        rows = pins.add(pairs.where(~is_same).withColumns(origin))
        writer = delta_writer(as_rows_of(rows, job.lake, "withheld")).mode("overwrite")
        save(writer.option("replaceWhere", of_period), job.lake, "withheld")
        if count := rows.count():
            note(
                f"The final boards of '{window}' as of {format_instant(mark.as_of)} are locked. "
                f"The table `withheld` has the {counted(count, 'item')} that would have changed."
            )
