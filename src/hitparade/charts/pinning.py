"""Keeps computed rows on the executors, cut loose from the plan that made them."""

from pyspark import StorageLevel
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

SMALL_JOB = "spark.hitparade.smallJob"

_FEW_ROWS = 3_000_000


def pin(frame: DataFrame) -> DataFrame:
    """Unlike a cache, this stops a plan from growing with every tick."""
    return frame.localCheckpoint(eager=True, storageLevel=StorageLevel.MEMORY_AND_DISK_DESER)


def release(pinned: DataFrame) -> None:
    """Left alone, the rows would stay until the driver next collects garbage."""
    pinned._jdf.queryExecution().analyzed().rdd().unpersist(False)


def broadcast_if_few(frame: DataFrame) -> DataFrame:
    """Spark's estimates are far off after a join or a pin, and it would shuffle the large side in vain."""
    if frame.sparkSession.conf.get(SMALL_JOB, "false") == "true":  # counting would cost more than it saves
        return frame
    return F.broadcast(frame) if frame.count() <= _FEW_ROWS else frame
