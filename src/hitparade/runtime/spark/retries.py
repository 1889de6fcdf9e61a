"""Starts work again when rows that it held are gone. Spark cannot recompute pinned rows, but the lake can."""

import math
import time
from collections.abc import Callable
from typing import TypeVar

from hitparade.core.console import warn
from hitparade.core.errors import FILE_GONE

_Result = TypeVar("_Result")

_MOST_RETRIES = 3

SHARD_LOST = "a shard of the stream's state was lost"

_LOSSES = {
    SHARD_LOST: f"{SHARD_LOST}, as when an executor was lost",
    "CHECKPOINT_RDD_BLOCK_ID_NOT_FOUND": "an executor was lost, with rows that it held",
    "FAILED_READ_FILE.FILE_NOT_EXIST": FILE_GONE,
    FILE_GONE: FILE_GONE,
}


def with_retries(work: Callable[[], _Result], *, forget_after_s: float = math.inf) -> _Result:
    """`work` must be safe to repeat."""
    failures: list[float] = []
    while True:
        try:
            return work()
        except Exception as error:
            text = str(error)
            moment = time.monotonic()
            failures = [*(each for each in failures if moment - each < forget_after_s), moment]
            cause = next((cause for sign, cause in _LOSSES.items() if sign in text), None)
            if cause is None or len(failures) > _MOST_RETRIES:
                raise
            warn(f"{cause}. Starting again from the lake.")
