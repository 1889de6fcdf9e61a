"""Writes SQL for the `deltalake` package, which takes no query parameters and escapes only by doubling."""

from collections.abc import Collection

from hitparade.core.clock import Instant, to_datetime


def sql_text(value: str) -> str:
    return "'" + value.replace("'", "''") + "'"


def sql_among(column: str, texts: Collection[str]) -> str:
    return f"{column} IN ({', '.join(map(sql_text, texts))})" if texts else "false"


def sql_name(column: str) -> str:
    return '"' + column.replace('"', '""') + '"'


def sql_time(instant: Instant) -> str:
    return f"""arrow_cast('{to_datetime(instant).isoformat()}', 'Timestamp(Microsecond, Some("UTC"))')"""


def sql_instant(time: str) -> str:
    """Converts a time to microseconds. DataFusion's time functions fail outside the years 1677 to 2262."""
    return f"arrow_cast({time}, 'Int64')"
