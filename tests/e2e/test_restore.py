"""The steps of docs/backups.md."""

import shutil

import pytest

from support.site import NOON, iso, sale

pytestmark = pytest.mark.slow


def test_a_restored_lake_catches_up_from_kafka_and_replaces_later_boards(site):
    lake = site.home.tables(site.name)
    site.send([sale(None, "a", 1)])
    site.stream(NOON)
    site.hourly(NOON)
    backup = shutil.copytree(lake, site.folder / "backup")

    site.send([sale(None, "b", 2, NOON + 30)])
    site.stream(NOON + 60)
    site.load([sale("lost", "c", 4)])
    site.hourly(NOON + 120)
    assert site.scores() == {"c": 4, "b": 2, "a": 1}

    shutil.rmtree(lake)
    shutil.copytree(backup, lake)
    site.run("batch", "hourly", "--take-over", "--as-of", iso(NOON + 150))
    assert site.scores() == {"a": 1}
    site.stream(NOON + 180)
    site.nightly(NOON + 180, "--full")
    assert (site.scores(), site.reconciled("drift_cause")) == ({"b": 2, "a": 1}, (None,))
    assert site.snapshot(NOON, "item_id") == [("a",)]
    assert len(site.rows("events")) == 2
