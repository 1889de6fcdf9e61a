"""Starts a local Spark's Python workers from the installed PySpark.

Spark puts archives of it first on their path. They hold no bytecode, and before each task the worker
reads their directories again, which takes a quarter of a second.
"""

import runpy
import sys
from pathlib import Path

_ARCHIVES = ("pyspark.zip", "py4j-*.zip", "spark-core*.jar")

if __name__ == "__main__":
    sys.path[:] = [entry for entry in sys.path if not any(map(Path(entry).match, _ARCHIVES))]
    sys.path_importer_cache.clear()
    runpy.run_module("pyspark.daemon", run_name="__main__", alter_sys=True)
