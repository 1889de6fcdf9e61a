"""Reads the spellings of `ts`. Times without an offset are in the session's time zone."""

from pyspark.sql import Column
from pyspark.sql import functions as F

from hitparade.schemas.events import DATE_ORDER_EVIDENCE, DateOrder, year_first_rewrites

_EPOCH_INTEGER = r"^\d{1,17}$"
_EPOCH_NUMBER = r"^-?\d{1,18}(\.\d{0,20})?([eE]\+?\d\d?)?$"
# Spark's cast alone would also take a bare year, or a time of day as today's.
_ISO = r"^\d{4}-\d\d?-\d\d?(|[T ]\d\d?(:\d\d(:\d\d.{0,60})?)?)$"
_TWELVE_HOURS = r"^\d{4}-\d\d?-\d\d? \d\d?:\d\d(:\d\d)? [AP]M$"
_SAME_DAY_AND_MONTH = r"^0?(\d\d?)[/.]0?\1[/.]"

_TO_ISO = [
    (r"[\u00a0\u202f]", " "),
    (r"^(\d{4})(\d\d)(\d\d)[Tt](\d\d)(\d\d)(\d\d)", "$1-$2-$3T$4:$5:$6"),
    (r"^(\d{4})[/.](\d\d?)[/.](\d\d?)", "$1-$2-$3"),
    (r"^(\d{4}-\d\d?-\d\d?)[,Tt ]+", "$1 "),
    (r"^(\S+ \d\d?:\d\d)( ?[-+Zz]| UTC)", "$1:00$2"),
    (r"(:\d\d),(\d)", "$1.$2"),
    (r"z$", "Z"),
    (r"(?i) ?am$", " AM"),
    (r"(?i) ?pm$", " PM"),
]


def read_timestamp(text: Column, date_order: DateOrder | None) -> Column:
    """Null if the text is no time. The common spellings come first and skip the rewriting."""
    whole = text.try_cast("long")
    return (
        F.when(text.rlike(_EPOCH_INTEGER), F.timestamp_micros(whole * _microseconds_per_unit(whole)))
        .when(text.rlike(_EPOCH_NUMBER), _from_epoch_number(text.try_cast("decimal(27,9)")))
        .otherwise(F.coalesce(_from_iso(text), _from_other_spelling(text, date_order)))
    )


def _microseconds_per_unit(epoch: Column) -> Column:
    return F.when(F.abs(epoch) >= 10**14, 1).when(F.abs(epoch) >= 10**11, 1000).otherwise(1_000_000)


def _from_epoch_number(epoch: Column) -> Column:
    micros = F.floor(epoch * _microseconds_per_unit(epoch)).try_cast("long")
    return F.timestamp_micros(F.when(micros > -(10**16), micros))


def _from_iso(text: Column) -> Column:
    return F.when(text.rlike(_ISO), text.try_cast("timestamp"))


def _from_other_spelling(text: Column, date_order: DateOrder | None) -> Column:
    if date_order:
        text = _year_first(text, date_order)
    else:
        # A message stands alone: only its own date can show the order.
        day_first = text.rlike(DATE_ORDER_EVIDENCE["day-first"]) | text.rlike(_SAME_DAY_AND_MONTH)
        text = (
            F.when(day_first, _year_first(text, "day-first"))
            .when(text.rlike(DATE_ORDER_EVIDENCE["month-first"]), _year_first(text, "month-first"))
            .otherwise(text)
        )
    for pattern, replacement in _TO_ISO:
        text = F.regexp_replace(text, pattern, replacement)
    return F.transform(F.array(text), _from_rewritten)[0]  # a lambda, so that the rewriting runs once


def _from_rewritten(text: Column) -> Column:
    twelve_hours = F.try_to_timestamp(text, F.lit("yyyy-M-d h:mm[:ss] a"))
    return F.when(text.rlike(_TWELVE_HOURS), twelve_hours).otherwise(_from_iso(text))


def _year_first(text: Column, order: DateOrder) -> Column:
    for pattern, replacement in year_first_rewrites(order):
        text = F.regexp_replace(text, pattern, replacement.replace("\\", "$"))
    return text
