"""Retention, and the old Delta versions that runs name: they open however old they are."""

import os
import time

import pytest
from deltalake import DeltaTable

from support.site import NOON, sale

DAY = 86_400
SHELVES = """
fields: {shelf: label, amount: integer}
windows: {all: {all_time: true}}
charts: {sales: {sum: amount, by: [shelf]}}
retention: {events: 2d}
"""


@pytest.mark.slow
def test_a_catalog_standings_and_a_seal_of_last_year_are_still_read(site):
    site.define(SHELVES)
    site.load([sale(1, "a", 1, NOON - 5 * DAY), sale(2, "a", 2), sale(3, "b", 4)])
    site.run("catalog", "load", site.file("item_id,shelf\na,top\nb,top\n"))
    site.nightly(NOON)
    assert sorted(row["event_id"] for row in site.rows("events")) == ["2", "3"]

    # A later version of each, as a killed run leaves it, with the property as release 0.1.0 had it.
    for table in ("standings", "sealed"):
        DeltaTable(site.home.tables(site.name) / table).alter.set_table_properties(
            {"delta.enableExpiredLogCleanup": "true"}
        )
    for file in site.home.tables(site.name).glob("*/_delta_log/*"):
        os.utime(file, (time.time() - 400 * DAY,) * 2)
    site.run("catalog", "load", site.file("item_id,shelf\nb,low\n"))
    for table in ("standings", "sealed"):
        assert site.lake.open(table).metadata().configuration["delta.enableExpiredLogCleanup"] == "false"

    site.nightly(NOON + 60)
    assert site.published() == {
        ("sales", "all", "all"): [("b", 4), ("a", 3)],
        ("sales", "all", "low"): [("b", 4)],
        ("sales", "all", "top"): [("a", 3)],
    }
