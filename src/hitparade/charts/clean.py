"""Clean: text in, typed events out, with a reason on each row that cannot be read."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from hitparade.charts.columns import at, varying
from hitparade.charts.expressions import needs_review
from hitparade.charts.timestamps import read_timestamp
from hitparade.clock import Instant
from hitparade.config.model import REQUIRED_FIELDS, Deployment, Field
from hitparade.schemas.events import CLOCK_SKEW, HELD, ID_ESCAPES, LONGEST_KEY, SPACES, SQL_TYPES, YEAR_LAST

_NUMBER = r"^[+-]?(\d{1,40}\.?\d{0,60}|\.\d{1,60})([eE][+-]?\d\d?)?$"
_MISSING = ("na", "null")
_EXPECTED = {
    "integer": "a whole number of 64 bits",
    "decimal": "a number of up to 19 digits before the point",
    "boolean": "true or false",
    "timestamp": "a time",
}
_YEAR_ONE = -62_135_596_800_000_000  # Python's readers of the log fail on anything earlier


def clean(rows: DataFrame, deployment: Deployment, arrival: Instant) -> DataFrame:
    """Types the text column of each field, and adds `arrived_at` and `_reason`.

    `rows` also has `_raw`, `_problem`, `_fallback_id` and the `log_` columns. `_raw` is kept only
    beside a reason.
    """
    fields = deployment.fields.values()
    is_early = F.when(
        F.col("ts") > at(arrival + CLOCK_SKEW, varying), "dated more than 5 minutes after its arrival"
    ).when(F.unix_micros("ts") < _YEAR_ONE, "dated before the year 1")
    judged = typed(rows, deployment).withColumn("_reason", F.coalesce("_reason", is_early))
    as_json = F.to_json(F.struct(*(F.col(_text_of(field)).alias(field.source) for field in fields)))
    own_id = [_unique_id(deployment)] if deployment.unique else []
    held = [needs_review(deployment.review, rows.sparkSession).alias(HELD)] if deployment.review else []
    return judged.select(
        F.coalesce(*own_id, "event_id", "_fallback_id").alias("event_id"),
        *(name for name in deployment.fields if name != "event_id"),
        at(arrival, varying).alias("arrived_at"),
        *("log_sequence", "log_source", "log_offset", "_reason"),
        *held,
        F.when(F.col("_reason").isNotNull(), F.coalesce("_raw", as_json)).alias("_raw"),
    )


def typed(rows: DataFrame, deployment: Deployment) -> DataFrame:
    """With each field in its type, and a `_reason` where one cannot be read."""
    fields = deployment.fields.values()
    trimmed = rows.withColumns({_text_of(field): _trim(F.col(field.name)) for field in fields})
    values = trimmed.withColumns({field.name: _typed(field, deployment) for field in fields})
    problems = [problem for field in fields for problem in _problems(field, deployment)]
    return values.withColumn("_reason", F.coalesce("_problem", *problems))


def _unique_id(deployment: Deployment) -> Column:
    """Null if a part is missing."""
    parts = [F.col(name) for name in deployment.unique]
    for mark, escape in ID_ESCAPES:
        parts = [F.replace(part, F.lit(mark), F.lit(escape)) for part in parts]
    joined = F.concat(*[piece for part in parts for piece in (F.lit(":"), part)][1:])
    return F.when(F.length(joined) > LONGEST_KEY, F.sha2(joined, 256)).otherwise(joined)


def _text_of(field: Field) -> str:
    return f"_text_{field.name}"


def _trim(text: Column) -> Column:
    return F.nullif(F.btrim(text, F.lit(SPACES)), F.lit(""))


def _typed(field: Field, deployment: Deployment) -> Column:
    text = F.col(_text_of(field))
    match field.type:
        case "string":
            return _composed(text)
        case "label":
            return F.lower(_composed(text))
        case "integer":
            number = F.when(text.rlike(_NUMBER), text.try_cast("decimal(38,18)"))
            return F.when(number % 1 == 0, number.try_cast("long"))
        case "decimal":
            return F.when(text.rlike(_NUMBER), text.try_cast(SQL_TYPES["decimal"]))
        case "boolean":
            word = F.lower(text)
            return F.when(word.isin("true", "1", "yes"), True).when(word.isin("false", "0", "no"), False)
        case "timestamp":
            return read_timestamp(text, deployment.date_order)


def _composed(text: Column) -> Column:
    """Unicode NFC, by the ICU that Spark ships. ASCII text is in that form already."""
    nfc = F.reflect(F.lit("com.ibm.icu.text.Normalizer"), F.lit("compose"), text, F.lit(False))
    return F.when(F.octet_length(text) > F.length(text), nfc).otherwise(text)


def _problems(field: Field, deployment: Deployment) -> list[Column]:
    text, value = F.col(_text_of(field)), F.col(field.name)
    problems = []
    if field.name in REQUIRED_FIELDS:
        problems.append(F.when(text.isNull(), f"{field.source} is missing"))
    if field.type == "timestamp" and not deployment.date_order:
        problems.append(F.when(value.isNull() & text.rlike(YEAR_LAST), f"{field.source} needs a date_order"))
    if field.type in _EXPECTED:
        is_given = text.isNotNull() if field.name in REQUIRED_FIELDS else ~F.lower(text).isin(*_MISSING)
        problems.append(F.when(value.isNull() & is_given, f"{field.source} is not {_EXPECTED[field.type]}"))
    elif field.name in ("event_id", "item_id", "user_id", *deployment.dimensions):
        too_long = (F.octet_length(text) > LONGEST_KEY) & (F.length(text) > LONGEST_KEY)
        problems.append(F.when(too_long, f"{field.source} is longer than {LONGEST_KEY:,} characters"))
    return problems
