import pytest

from hitparade.batch import audit, duplicate_audit, id_index
from hitparade.core.clock import SECOND
from support.site import NOON, SHOP, iso, sale

DAY = 86400


@pytest.mark.slow
def test_a_usual_night_finds_a_copy_of_any_age_without_a_search_of_the_log(site, monkeypatch):
    def load(days_ago, events):
        with monkeypatch.context() as patch:
            patch.setattr("hitparade.ingest.deliveries.now", lambda: (NOON - days_ago * DAY) * SECOND)
            site.load([sale(name, item, 1, NOON - days_ago * DAY - 60) for name, item in events])

    monkeypatch.setattr(audit, "SMALL_LOG_BYTES", 0)
    monkeypatch.setattr(id_index, "_IDS_PER_FILE", 10)
    site.define(SHOP + "stream: {dedupe_events: 1}")
    load(9, [(n, "a") for n in range(40)])
    load(8, [(n, "b") for n in range(40, 43)])
    site.nightly(NOON - 7 * DAY, "--only", "audit")

    monkeypatch.setattr(duplicate_audit, "all_duplicates", None)
    load(0, [*((n, "c") for n in range(0, 40, 4)), ("new", "c")])
    site.nightly(NOON, "--only", "audit")
    assert site.scores() == {"a": 40, "b": 3, "c": 1}
    assert site.reconciled("total_drift", "repaired_items", "drift_cause") == (10, 1, "duplicates")
    assert len(site.rows("id_hashes")) == 54

    site.run("erase", "--item", "b", "--as-of", iso(NOON + 1))
    assert list((site.lake.folder / "id_hashes").glob("*.parquet")) == []
