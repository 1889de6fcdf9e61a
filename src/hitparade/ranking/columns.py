"""Holds the small Spark expressions that several modules share."""

import operator
from collections.abc import Callable, Iterable, Mapping
from functools import reduce

import pyarrow as pa
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from hitparade.core.clock import Duration, Instant

HASH = "_hash"

Constant = Callable[[int], Column]


def varying(number: int) -> Column:
    """Returns a constant that may differ from one job to the next. The rows must have `ts`.

    Spark writes a plain literal into the code that it generates, so each recount would compile that code anew
    and run it unoptimised. An array is passed by reference, and a column as its index prevents folding.
    """
    return F.lit([number, number]).cast("array<long>")[F.isnull("ts").cast("integer")]


def at(instant: Instant, constant: Constant = F.lit) -> Column:
    return F.timestamp_micros(constant(instant))


def between(start: Instant | None, end: Instant, constant: Constant = F.lit) -> Column:
    """Holds where `ts` is at or after `start`, and before `end`. Delta can skip files only by literals."""
    before_end = F.col("ts") < at(end, constant)
    return before_end if start is None else (F.col("ts") >= at(start, constant)) & before_end


def period_start(length: Duration) -> Column:
    """Rounds `ts` down to a multiple of `length`, in microseconds."""
    time = F.unix_micros("ts")
    return time - F.pmod(time, F.lit(length))


def any_of(conditions: Iterable[Column]) -> Column:
    return reduce(operator.or_, conditions, F.lit(False))


def on_charts(names: Iterable[str]) -> Column:
    return F.col("chart").isin(*names) if (names := list(names)) else F.lit(False)


def switch(cases: Iterable[tuple[Column, Column | int | str]]) -> Column:
    """Returns the value of the first case whose condition holds, or else null."""
    return reduce(lambda chain, case: chain.when(*case), cases, F.when(F.lit(False), None))


def stacked(columns: Mapping[str, Column], name: str, value: str) -> Column:
    """Turns each row into one row for each of the columns, holding that column's name and value."""
    pairs = [part for key, column in columns.items() for part in (F.lit(key), column)]
    return F.stack(F.lit(len(columns)), *pairs).alias(name, value)


def union(frames: Iterable[DataFrame], *columns: str) -> DataFrame:
    """Returns these columns of the rows of all the frames."""
    return reduce(DataFrame.union, (frame.select(*columns) for frame in frames))


def id_table(spark: SparkSession, name: str, ids: Iterable[str]) -> DataFrame:
    """Returns the ids as a small table to join with. As literals, each would cost a call to the JVM."""
    return F.broadcast(spark.createDataFrame(pa.table({name: pa.array(ids, pa.string())})))


def plain_digits(decimal: Column) -> Column:
    """Spells a decimal of six places as text, without the zeros at its end."""
    return F.rtrim(F.rtrim(decimal.cast("string"), F.lit("0")), F.lit("."))
