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


def is_worth_broadcasting(frame: DataFrame) -> bool:
    """Spark's estimates are far off after a join or a pin, and it would shuffle the large side in vain."""
    is_small_job = frame.sparkSession.conf.get(SMALL_JOB, "false") == "true"
    return (
        not is_small_job and frame.count() <= _FEW_ROWS
    )  # in a small job, counting costs more than it saves


def broadcast_if_few(frame: DataFrame) -> DataFrame:
    return F.broadcast(frame) if is_worth_broadcasting(frame) else frame
