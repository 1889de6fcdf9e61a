"""Replaying the rejects of a clock that was slow."""

import time

from hitparade.core.clock import MINUTE, now
from hitparade.lake.quarantine import rejects_by_reason
from support.site import NOON, sale
from support.topics import append, produce


def test_events_that_a_slow_clock_rejected_are_replayed_once_their_time_has_passed(site, spark, monkeypatch):
    present = int(time.time())
    produce(site, sale(1, "kafka", 1, present), sale(2, "tomorrow", 1, present + 86_400))
    kept, gone = (
        site.file(f"item_id,amount,ts\nold,1,{NOON - n}\n{name},1,{present}\n")
        for n, name in enumerate(["kept", "gone"])
    )
    with monkeypatch.context() as patch:
        for module in ("ingest.deliveries", "streaming.appender"):
            patch.setattr(f"hitparade.{module}.now", lambda: now() - 10 * MINUTE)
        append(site, spark)
        site.run("load", kept, gone)
    gone.unlink()
    assert "Replayed 3 events" in site.run("quarantine", "replay").err
    assert sorted(row["item_id"] for row in site.rows("events")) == ["gone", "kafka", "kept", "old", "old"]
    assert [(each.count, "tomorrow" in each.example) for each in rejects_by_reason(site.lake)] == [(1, True)]
