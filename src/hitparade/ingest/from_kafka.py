"""Kafka records into rows of text, as `clean` takes them.

Each `from_json` ends a stage of generated code, and the next copies the row. So they are few.
"""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from hitparade.config.model import Deployment

_MAY_HAVE_FRACTION = r'"\s*:\s*-?\d++[.eE]'
# From the end of the last match, over whole strings and integers: digits inside a string are left alone.
_UP_TO_FRACTION = r'\G((?:[^"\d-]++|"(?:[^"\\]++|\\.)*+"|-?\d++(?![.eE])|-(?!\d))*+)'
_NUMBER = r"(-?(?:0|[1-9]\d*+)(?:\.\d++)?(?:[eE][+-]?\d++)?)"
_OBJECT = "_object"


def log_source() -> Column:
    return F.concat_ws(":", F.lit("kafka"), "topic", F.col("partition").cast("string"))


def message_rows(records: DataFrame, deployment: Deployment) -> DataFrame:
    rows = records.withColumn("_text", F.try_validate_utf8(F.col("value").cast("string")))
    rows = rows.select(
        F.coalesce("_text", F.base64("value"), F.lit("")).alias("_raw"),
        F.when(F.coalesce(F.octet_length("value"), F.lit(0)) == 0, "an empty message")
        .when(F.col("_text").isNull(), "not UTF-8 (raw is in base64)")
        .alias("_problem"),
        log_source().alias("log_source"),
        F.col("offset").alias("log_offset"),
        F.monotonically_increasing_id().alias("log_sequence"),
        F.unix_millis("timestamp").alias("_sent"),
    )
    objects = {"": _OBJECT}

    def lookup(key: str) -> Column:
        paths = [path for path in objects if key.startswith(path)]
        return F.coalesce(*(F.col(objects[path])[key.removeprefix(path)] for path in paths))

    rows = _with_object(rows, _with_fractions_quoted(F.col("_raw")), _OBJECT)
    for number, path in enumerate(deployment.nested_paths):
        rows = _with_object(rows, lookup(path), name := f"{_OBJECT}_{number}")
        objects[f"{path}."] = name
    # With the timestamp, a topic that was made again does not repeat the ids of the old one.
    position = [F.lpad(F.col("log_offset").cast("string"), 16, "0"), F.col("_sent").cast("string")]
    return rows.select(
        *(F.coalesce(*map(lookup, field.keys)).alias(name) for name, field in deployment.fields.items()),
        F.coalesce("_problem", F.when(F.col(_OBJECT).isNull(), "not a JSON object")).alias("_problem"),
        F.concat_ws(":", "log_source", *position).alias("_fallback_id"),
        *("_raw", "log_source", "log_offset", "log_sequence"),
    )


def _with_fractions_quoted(json: Column) -> Column:
    """Spark's parser would take them through a double, which changes digits."""
    quoted = F.regexp_replace(json, _UP_TO_FRACTION + _NUMBER, '$1"$2"')
    return F.when(json.rlike(_MAY_HAVE_FRACTION), quoted).otherwise(json)


def _with_object(rows: DataFrame, json: Column, name: str) -> DataFrame:
    # The parser would pass over whatever follows a lone object. Reaching this null shows that nothing does.
    wrapped = F.concat(F.lit("["), json, F.lit(",null]"))
    parsed = F.from_json(wrapped, "array<map<string,string>>", {"allowSingleQuotes": "false"})
    rows = rows.withColumn(name, F.transform(parsed, _with_plain_keys))
    return rows.withColumn(name, F.when((F.array_size(name) == 2) & F.get(name, 1).isNull(), F.col(name)[0]))


def _with_plain_keys(values: Column) -> Column:
    """Rewriting the keys is slow, and most producers write them in lower case already."""
    keys = F.array_join(F.map_keys(values), "")
    is_plain = F.replace(F.lower(keys), F.lit(" ")) == keys
    return F.when(is_plain, values).otherwise(F.transform_keys(values, lambda key, _: F.lower(F.trim(key))))
