"""Retention, totals and erasure, where charts count people, rank them, or have calendar limits."""

import pytest

from support.site import NOON, iso, sale

DAY = 86_400
PEOPLE = """
timezone: Asia/Tokyo
fields: {amount: integer}
gates: off
retention: {events: 2d}
windows: {all: {all_time: true}, day: {calendar: day}}
charts:
  sales: {sum: amount, ties: earliest, limits: [{per: [user_id], every: week}], windows: [all]}
  buyers: {distinct: user_id, windows: [all]}
  today: {distinct: user_id, windows: [day]}
  spenders: {sum: amount, item: user_id, windows: [all]}
  spread: {score: high - low, terms: {high: {max: amount}, low: {min: amount}}, windows: [all]}
"""


@pytest.mark.slow
def test_sealed_events_keep_counting_and_an_erased_person_leaves_every_table(site):
    def boards():
        return {
            chart: list(site.scores("all", chart).items())
            for chart in ("sales", "buyers", "spenders", "spread")
        }

    site.define(PEOPLE)
    # The seal falls on Tuesday noon, between ann's two sales of one week.
    old = [sale(1, "b", 5, NOON - 30 * DAY, user_id="ann"), sale(2, "a", 1, NOON - 20 * DAY, user_id="bob")]
    site.load([*old, sale(3, "a", 4, NOON - 2 * DAY, user_id="ann"), sale(4, "a", 7, user_id="ann")])
    site.nightly(NOON + DAY)
    assert sorted(row["event_id"] for row in site.rows("events")) == ["3", "4"]
    assert "today" not in {row["chart"] for row in site.rows("sealed")}
    site.nightly(NOON + DAY + 60, "--full")
    assert site.reconciled("repaired_items") == (0,)
    site.define(PEOPLE.replace("day: {calendar: day}", "day: {calendar: day, top: 9}"))
    site.nightly(NOON + DAY + 120)
    assert boards() == {
        "sales": [("b", 5), ("a", 5)],
        "buyers": [("a", 2), ("b", 1)],
        "spenders": [("ann", 16), ("bob", 1)],
        "spread": [("a", 6), ("b", 0)],
    }
    totals = {row["item_id"]: row["total"] for row in site.rows("totals") if row["chart"] == "spenders"}
    assert totals == {"ann": 16, "bob": 1}
    kept = site.config.read_text()
    site.config.write_text(kept.replace("retention: {events: 2d}", "duplicates: latest"))
    assert (
        "could not find the events" in site.attempt("batch", "hourly", "--as-of", iso(NOON + DAY + 150)).err
    )
    site.config.write_text(kept)
    site.run("erase", "--user", "ann", "--as-of", iso(NOON + DAY + 180))
    assert boards()["spenders"] == [("bob", 1)]
    tables = ("snapshots", "totals", "day_totals", "sealed", "standings")
    assert [table for table in tables if "'ann'" in repr(site.rows(table))] == []
    hashes = site.redis.scan_iter(f"{site.name}:*", _type="hash")
    assert [key for key in hashes if '"ann"' in repr(site.redis.hgetall(key))] == []
