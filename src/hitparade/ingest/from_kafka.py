"""Kafka records into rows of text, as `clean` takes them."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from hitparade.charts.columns import any_of
from hitparade.config.model import Deployment, Field

# Skips over whole strings, so that digits inside one are left alone.
_STRING_OR_NUMBER = r'("(?:[^"\\]++|\\.)*+")\s*:\s*(-?\d[\d.eE+-]*)'


def log_source() -> Column:
    return F.concat_ws(":", F.lit("kafka"), "topic", F.col("partition").cast("string"))


def message_rows(records: DataFrame, deployment: Deployment) -> DataFrame:
    text = F.col("value").cast("string")
    # With the timestamp, a topic that was made again does not repeat the ids of the old one.
    position = [F.lpad(F.col("offset").cast("string"), 16, "0"), F.unix_millis("timestamp").cast("string")]
    rows = records.select(
        F.try_validate_utf8(text).alias("_text"),
        F.col("value").alias("_bytes"),
        log_source().alias("log_source"),
        F.col("offset").alias("log_offset"),
        F.monotonically_increasing_id().alias("log_sequence"),
        F.concat_ws(":", log_source(), *position).alias("_fallback_id"),
    )
    rows = _with_values(rows, F.col("_text"), "_quick_", deployment)
    # Spark's parser takes a number with a fraction through a double. The few messages where that
    # may have changed digits are parsed again, with their numbers in quotes.
    is_suspect = any_of(_may_be_rounded(F.col(f"_quick_{f.name}"), f) for f in deployment.fields.values())
    quoted = F.when(is_suspect, F.regexp_replace("_text", _STRING_OR_NUMBER, '$1:"$2"'))
    rows = _with_values(rows, quoted, "_exact_", deployment)
    problem = (
        F.when(F.coalesce(F.octet_length("_bytes"), F.lit(0)) == 0, "an empty message")
        .when(F.col("_text").isNull(), "not UTF-8 (raw is in base64)")
        .when(F.col("_quick__object").isNull(), "not a JSON object")
    )
    return rows.select(
        *(F.coalesce(f"_exact_{name}", f"_quick_{name}").alias(name) for name in deployment.fields),
        F.coalesce("_text", F.base64("_bytes"), F.lit("")).alias("_raw"),
        problem.alias("_problem"),
        *("_fallback_id", "log_source", "log_offset", "log_sequence"),
    )


def _may_be_rounded(text: Column, field: Field) -> Column:
    if field.type in ("string", "label"):
        return text.contains(".") & text.rlike(r"^-?\d+\.\d+(E-?\d+)?$")
    return text.contains("E")  # from 10 million up, where a double may lack the sixth decimal


def _with_values(rows: DataFrame, json: Column, prefix: str, deployment: Deployment) -> DataFrame:
    """Adds each field's text under the prefix. An object is parsed once, into a column of its own."""
    objects = {"": f"{prefix}_object"}

    def lookup(key: str) -> Column:
        paths = [path for path in objects if key.startswith(path)]
        return F.coalesce(*(F.col(objects[path])[key.removeprefix(path)] for path in paths))

    rows = _with_object(rows, json, objects[""])
    for number, path in enumerate(deployment.nested_paths):
        name = f"{prefix}_object_{number}"
        rows = _with_object(rows, lookup(path), name)
        objects[f"{path}."] = name
    return rows.withColumns(
        {prefix + name: F.coalesce(*map(lookup, field.keys)) for name, field in deployment.fields.items()}
    )


def _with_object(rows: DataFrame, json: Column, name: str) -> DataFrame:
    # As an array of one, since the parser would pass over whatever follows a lone object.
    wrapped = F.concat(F.lit("["), json, F.lit("]"))
    rows = rows.withColumn(
        name, F.from_json(wrapped, "array<map<string,string>>", {"allowSingleQuotes": "false"})
    )
    rows = rows.withColumn(name, F.when(F.array_size(name) == 1, F.col(name)[0]))
    keys = F.array_join(F.map_keys(name), "")
    is_plain = (keys == F.lower(keys)) & ~keys.contains(" ")
    # Rewriting the keys is slow, and most producers write them in lower case already.
    rewritten = F.transform_keys(name, lambda key, _: F.lower(F.trim(key)))
    return rows.withColumn(name, F.when(is_plain, F.col(name)).otherwise(rewritten))
