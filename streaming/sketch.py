"""Every board of the charts that have a `sketch`, from summaries that executors move forward."""

import math
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import partial
from itertools import islice
from pathlib import Path

import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from hitparade.charts.aggregate import sum_charts
from hitparade.charts.listing import Hidden, board_columns, list_sums, rendered_schema
from hitparade.charts.pinning import Pins
from hitparade.charts.places import PLACE, Placed, chart_of, place_key, rolled_up
from hitparade.charts.rank import LABELS, by_place
from hitparade.charts.standings import Standings
from hitparade.charts.terms import FadedSum, deployment_terms, terms_of
from hitparade.charts.totals import fold
from hitparade.config.model import Deployment, Place
from hitparade.config.windows import Window
from hitparade.formatting import digits
from hitparade.schemas.marks import Mark
from hitparade.streaming.quotas import Quotas
from hitparade.streaming.summary import Summary
from hitparade.streaming.tail import Tail, first_seam

_BATCHES_AT_ONCE = 10


@dataclass(frozen=True)
class _Step:
    number: int
    old: Mark
    new: Mark
    hidden: Hidden


class SketchBoards:
    """`deployment` has only those charts. After a failure in a method, the object is of no further use."""

    def __init__(
        self, seam: Standings | None, scratch: Path, deployment: Deployment, quotas: Quotas | None
    ) -> None:
        scratch.mkdir(parents=True, exist_ok=True)
        self._folder, self._deployment = Path(tempfile.mkdtemp(dir=scratch)), deployment
        self._seam, self._quotas, self._steps, self._shards = seam, quotas, 0, 0
        self._tail: Tail | None = None
        self._lasting, self._rendered = Pins(), Pins()

    def refresh(
        self, log: DataFrame, mark: Mark, thorough: bool, sealed: Standings | None, hidden: Hidden
    ) -> DataFrame:
        """Rendered, with `_error`, and valid until the next call."""
        deployment, spark, is_first = self._deployment, log.sparkSession, self._tail is None
        if self._tail is None:
            seam = self._seam or first_seam(log, mark, sealed, deployment, self._quotas, self._lasting)
            self._tail = Tail(seam, self._folder / "ids", deployment, self._quotas)
            self._lasting.callback(self._tail.close)
            self._shards = spark.sparkContext.defaultParallelism
        self._steps += 1
        step = _Step(self._steps, self._tail.mark, mark, hidden)
        self._tail.advance(log, mark, thorough)
        parts = self._tail.parts(log) if is_first else self._tail.changes(log, step.old)
        rows = rolled_up(parts, sum_charts(deployment), deployment)
        if is_first:  # Spark adds up on disk what would not fit in memory, so the summaries start exact
            rows = rows.groupBy(*LABELS).agg(
                *(F.sum(t.column).alias(t.column) for t in deployment_terms(deployment))
            )
        # With no row at all, Spark would give no shard its turn.
        blank = spark.range(1).select(F.lit(b"").alias(PLACE), F.lit("").alias("item_id"))
        shards = by_place(rows.unionByName(blank, allowMissingColumns=True), deployment, self._shards)
        self._rendered.close()
        listing = partial(_advance, deployment, self._folder, step)
        return self._rendered.add(shards.mapInArrow(listing, f"{rendered_schema(deployment)}, _error string"))

    def close(self) -> None:
        self._rendered.close()
        self._lasting.close()
        shutil.rmtree(self._folder, ignore_errors=True)


def _advance(
    deployment: Deployment, folder: Path, step: _Step, batches: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    """Runs on an executor, with all the changes of one shard. It reads the files of the step before."""
    task = TaskContext.get()
    assert task

    def file(number: int, index: int) -> Path:
        return folder / f"{number}.{task.partitionId()}.{index}"

    def capacity(place: bytes) -> int:
        return deployment.charts[chart_of(place)].sketch or 0

    summaries = [
        _carried(file(step.number - 1, i), w, step) for i, w in enumerate(deployment.windows.values())
    ]
    while changes := fold(islice(batches, _BATCHES_AT_ONCE), LABELS):
        summaries = [summary.add(changes, capacity, is_first=step.number == 1) for summary in summaries]
    for index, summary in enumerate(summaries):
        file(step.number - 2, index).unlink(missing_ok=True)
        if summary.held is not None:
            (draft := folder / uuid.uuid4().hex).write_bytes(summary.packed())
            draft.replace(file(step.number, index))
            yield from _rendered(summary, deployment, step.hidden)


def _carried(file: Path, window: Window, step: _Step) -> Summary:
    term = terms_of(window)[0]
    if not file.exists() or (not isinstance(term, FadedSum) and term.starts_afresh(step.old, step.new)):
        return Summary(window)
    factor = term.fade(step.old.as_of, step.new.as_of) if isinstance(term, FadedSum) else 1
    return Summary.unpack(window, file.read_bytes()).faded(factor)


def _rendered(summary: Summary, deployment: Deployment, hidden: Hidden) -> Iterator[pa.RecordBatch]:
    if not summary.held:
        return
    placed = Placed.from_keys(summary.held.labels[PLACE], deployment)
    alone = replace(deployment, windows={summary.window.name: summary.window})
    for batch in list_sums(summary.held, placed, {}, alone, hidden):
        errors = []
        for row in batch.select(board_columns(deployment)).to_pylist():
            place = Place(row["chart"], tuple(row[name] for name in deployment.charts[row["chart"]].by))
            floor = summary.floors.get(place_key(place, deployment), 0.0)
            errors.append(digits(Decimal(math.ceil(floor * 1e6)).scaleb(-6)))
        yield batch.append_column("_error", pa.array(errors))
