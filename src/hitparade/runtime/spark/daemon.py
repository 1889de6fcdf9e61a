"""Starts a local Spark's Python workers from the installed PySpark, and keeps each task's fixed cost low.

Spark puts archives of it first on their path. They hold no bytecode, and before each task the worker
reads their directories again, which takes a quarter of a second.
"""

import gc
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

_ARCHIVES = ("pyspark.zip", "py4j-*.zip", "spark-core*.jar")


def _freezing_imports(run_task: Callable[..., int]) -> Callable[..., int]:
    """A worker collects garbage after each task, and would spend 30 ms on the objects of its modules."""
    frozen_modules = 0

    def run(*arguments: object) -> int:
        nonlocal frozen_modules
        status = run_task(*arguments)
        if len(sys.modules) != frozen_modules:
            frozen_modules = len(sys.modules)
            gc.collect()
            gc.freeze()
        return status

    return run


if __name__ == "__main__":
    sys.path[:] = [entry for entry in sys.path if not any(map(Path(entry).match, _ARCHIVES))]
    sys.path_importer_cache.clear()
    daemon: Any = import_module("pyspark.daemon")
    daemon.worker = _freezing_imports(daemon.worker)
    daemon.manager()
