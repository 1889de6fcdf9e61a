"""Every change to the items of the hot places, in Parquet files that are only ever added to.

A key's terms are the sum of its rows. So a tick writes what it changes, and looks up an item by
scanning for it: no shuffle grows with the number of keys.
"""

import shutil
import tempfile
from itertools import count
from pathlib import Path

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from hitparade.charts.contenders import KEY
from hitparade.charts.pinning import broadcast_if_few
from hitparade.charts.terms import FadedSum, Term, term_columns
from hitparade.clock import Instant
from hitparade.config.model import Deployment


class Ledger:
    def __init__(self, spark: SparkSession, within: Path, deployment: Deployment) -> None:
        self._spark, self._terms = spark, term_columns(deployment)
        within.mkdir(parents=True, exist_ok=True)
        self._folder, self._numbers = Path(tempfile.mkdtemp(dir=within)), count()
        self._pages: list[str] = []
        self._schema: StructType | None = None
        self._cleared_at: dict[Term, Instant] = {}

    def write(self, totals: DataFrame, as_of: Instant) -> tuple[str, DataFrame]:
        """Writes a page and reads it back. Look-ups see it once it is added."""
        page = str(self._folder / str(next(self._numbers)))
        rows = totals.withColumn("_as_of", F.lit(as_of).cast("long"))
        rows.write.option("parquet.enable.dictionary", False).parquet(page)
        self._schema = rows.schema
        return page, self._read([page])

    def add(self, page: str) -> None:
        self._pages.append(page)

    def clear(self, term: Term, as_of: Instant) -> None:
        """Drops the term from the rows up to that time, as when a new day begins."""
        self._cleared_at[term] = as_of

    def look_up(self, keys: DataFrame) -> DataFrame:
        return self._read(self._pages).join(broadcast_if_few(keys), KEY, "left_semi")

    def carried(self, rows: DataFrame, as_of: Instant) -> DataFrame:
        """Rows of any `_as_of`, brought to this one."""
        terms = []
        for term, name in self._terms.items():
            value = F.col(name)
            if isinstance(term, FadedSum):
                value *= term.fade(F.col("_as_of"), as_of)
            elif term in self._cleared_at:
                value = F.when(F.col("_as_of") > self._cleared_at[term], value)
            terms.append(value.alias(name))
        return rows.select(*KEY, *terms)

    def delete(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def _read(self, pages: list[str]) -> DataFrame:
        assert self._schema
        return self._spark.read.schema(self._schema).option("__globPaths__", False).parquet(*pages)
