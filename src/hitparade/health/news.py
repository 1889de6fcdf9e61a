"""Finds news that has waited too long for a destination."""

from collections.abc import Iterator

from hitparade.core.clock import MINUTE, format_duration, now, to_instant
from hitparade.lake.reading import ReadableLake
from hitparade.news.store import of_kind, read_state

_PATIENCE = 15 * MINUTE


def undelivered_news(lake: ReadableLake) -> Iterator[str]:
    if not (settings := lake.deployment.news):
        return
    for destination, cursor in of_kind(read_state(lake), "cursor").items():
        sql = f"SELECT count(*) AS waiting, min(recorded_at) AS oldest FROM news WHERE number > {cursor}"
        (row,) = lake.query("news", sql)
        age = now() - to_instant(row["oldest"]) if row["waiting"] else 0
        if age > _PATIENCE and destination in settings.destinations:
            yield (
                f"news has waited {format_duration(age)} for the {destination} ({row['waiting']:,} in all): "
                "the log of the stream or of the last batch run says why"
            )
