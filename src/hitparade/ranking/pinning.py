"""Keeps computed rows on the executors, cut loose from the plan that made them."""

from contextlib import ExitStack

from pyspark import StorageLevel
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

SMALL_JOB = "spark.hitparade.smallJob"

_FEW_ROWS = 3_000_000


def pin(frame: DataFrame) -> DataFrame:
    """Computes the rows and keeps them. Unlike a cache, this stops a plan from growing with every step."""
    return frame.localCheckpoint(eager=True, storageLevel=StorageLevel.MEMORY_AND_DISK_DESER)


def release(pinned: DataFrame) -> None:
    """Frees pinned rows, which would otherwise stay until the driver next collects garbage."""
    pinned._jdf.queryExecution().analyzed().rdd().unpersist(False)


class Pins(ExitStack):
    """Releases several pinned frames together, at the end of a `with` block."""

    def add(self, frame: DataFrame) -> DataFrame:
        return self.adopt(pin(frame))

    def adopt(self, pinned: DataFrame) -> DataFrame:
        self.callback(release, pinned)
        return pinned


def has_few_rows(frame: DataFrame, most: int = _FEW_ROWS) -> bool:
    """Says whether the frame is worth broadcasting.

    Spark's estimates are far off after a join or a pin, and it would shuffle the large side in vain.
    """
    if frame.sparkSession.conf.get(SMALL_JOB, "false") == "true":
        return False  # Counting would cost more than it saves.
    return frame.count() <= most


def broadcast_if_few(frame: DataFrame) -> DataFrame:
    return F.broadcast(frame) if has_few_rows(frame) else frame
