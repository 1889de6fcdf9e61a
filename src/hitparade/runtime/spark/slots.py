"""Decides how many tasks run at once.

Spark never interrupts a task for a more urgent one, so a tick would wait for a background task to end. Long
background work therefore keeps to a few slots, which a local stream adds to its cores.
"""

import math
import os
import sys
from contextlib import suppress
from pathlib import Path

from pyspark.sql import SparkSession

_QUOTA = Path("/sys/fs/cgroup/cpu.max")
_ATTEMPTS = 4  # A task gets as many as on a cluster.


def background_slots(cores: int) -> int:
    return max(1, cores // 4)


def hurried_slots(cores: int, *, is_local: bool) -> int:
    """Returns the slots for background work that lags. One is left for the ticks."""
    usual = background_slots(cores)
    return max(usual, min(2 * usual, cores + usual * is_local - 1))


def local_cores(quota_file: Path = _QUOTA) -> int:
    """Returns the number of cores. In a container, that is no more than its quota."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 2
    with suppress(OSError, ValueError):  # There may be no control group, or its quota may be "max".
        quota, period = map(int, quota_file.read_text().split())
        return min(cores, math.ceil(quota / period))
    return cores


def with_background_slots(cores: int) -> dict[str, str]:
    """Returns settings for a local Spark."""
    return {
        "spark.master": f"local[{cores + background_slots(cores)},{_ATTEMPTS}]",
        "spark.default.parallelism": str(cores),
    }


def is_local(spark: SparkSession) -> bool:
    """Says whether the tasks run on the driver's machine."""
    return str(spark.sparkContext.master).startswith("local")
