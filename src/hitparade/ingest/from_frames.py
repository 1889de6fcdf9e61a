"""Turns the typed rows of a Spark frame into JSON, which is then read as a message is."""

from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql.types import BinaryType, DoubleType, FloatType, StructField, StructType

from hitparade.config.model import Deployment, column_key
from hitparade.core.errors import InputError
from hitparade.events.joining import fields_among

_TIME_FORMATS = {
    "timestampFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX",
    "timestampNTZFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSS",
    "timeZone": "UTC",
}


def as_message(schema: StructType, *more: Column) -> Column:
    """Returns the bytes of a JSON object with the columns of that schema, and with `more`."""
    values = (_value(column).alias(column.name) for column in schema)
    return F.to_json(F.struct(*values, *more), _TIME_FORMATS).cast("binary")


def fields_in(schema: StructType, deployment: Deployment) -> set[str]:
    """Returns the fields for which the schema has a column, or a column that may have them inside."""
    names = set(map(column_key, schema.names))
    found = {
        name
        for name, source in deployment.sources.items()
        if any(key in names or key.partition(".")[0] in names for key in source.keys)
    }
    return set(fields_among(found, deployment))


def require_fields(schema: StructType, deployment: Deployment, called: str) -> None:
    if lacking := [name for name in deployment.required_fields if name not in fields_in(schema, deployment)]:
        wanted = " and ".join(f"'{deployment.fields[name].source}'" for name in lacking)
        raise InputError(
            f"{called} has no column {wanted}. It has: {', '.join(schema.names)}. "
            "Say under `columns` what each field is called."
        )


def _value(column: StructField) -> Column:
    """Reads a column as a Parquet file's is read: NaN is missing, and a whole number has no fraction."""
    value = F.col(f"`{column.name.replace('`', '``')}`")
    if isinstance(column.dataType, DoubleType | FloatType):
        whole = value.try_cast("long")
        return F.when(whole == value, whole.cast("string")).when(~F.isnan(value), value.cast("string"))
    return value.cast("string") if isinstance(column.dataType, BinaryType) else value
