"""Removes the news that is delivered and old, and leaves each of its two tables as one file."""

from hitparade.core.clock import DAY, Instant, to_instant
from hitparade.lake.tables import Lake
from hitparade.news.store import NewsStore, of_kind

_GRACE = 7 * DAY  # This job's file may only be older than the stream's, which still tells news.


def expire_news(lake: Lake, present: Instant) -> None:
    """A deployment that no longer has `news` keeps none for long, so it would start afresh."""
    settings = lake.deployment.news
    store = NewsStore(lake)
    with store.turn():
        if not store.state:
            return
        rows = lake.rows("news")
        horizon = present - (settings.keep if settings else _GRACE)
        recent = {row["number"] for row in rows if to_instant(row["recorded_at"]) >= horizon}
        if settings:
            delivered = min(of_kind(store.state, "cursor").values(), default=store.last_number)
            store.rewrite(store.state, [r for r in rows if r["number"] > delivered or r["number"] in recent])
        elif not recent:
            store.rewrite({}, [])
