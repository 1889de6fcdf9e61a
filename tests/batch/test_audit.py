from contextlib import closing
from decimal import Decimal

import pytest
from pyspark.sql import functions as F

from hitparade.batch import audit, hourly
from hitparade.core.clock import SECOND, now
from hitparade.lake.kept import noted
from hitparade.ranking.narrowing import EVER
from hitparade.ranking.terms import terms_of
from hitparade.streaming.live import LiveBoards
from support.site import NOON, SHOP, sale

pytestmark = pytest.mark.release

DAY = 86400
DRIFT = ("drifted_totals", "total_drift", "repaired_items", "drift_cause")


@pytest.fixture
def load_at(site, monkeypatch):
    def load(arrival, events):
        with monkeypatch.context() as patch:
            patch.setattr("hitparade.ingest.deliveries.now", lambda: arrival * SECOND)
            site.load(events)

    return load


def totals(site):
    return {(row["item_id"], row["shop"]): row["total"] for row in site.rows("totals")}


def test_a_planted_drift_is_repaired_and_recorded(site, spark, monkeypatch, request):
    site.define(SHOP + "stream: {max_keys: 1, pinned: [{chart: sales}]}")
    large = Decimal("123456789012345678.000001")
    site.load(
        [sale(1, "a", "1.5", shop="x"), sale(2, "a", 2, NOON - DAY), sale(3, "b", large), sale(4, "c", -1)]
    )
    write = hourly.write_standings
    units = terms_of(EVER)[1].column

    def write_with_drift(rows, lake):
        wrong = rows.withColumn(units, F.col(units) + F.when(F.col("shop") == "x", 100).otherwise(0))
        return write(wrong.where("item_id != 'c'"), lake)

    with monkeypatch.context() as patch:
        patch.setattr(hourly, "write_standings", write_with_drift)
        site.hourly(NOON)
    request.addfinalizer((live := LiveBoards(spark, site.lake)).close)
    live.refresh(NOON * SECOND, site.home.redis_url)
    assert site.scores()["a"] == Decimal("103.5")
    monkeypatch.setattr(hourly, "now", lambda: now() + DAY * SECOND)
    assert (
        "Recounted 2 days: repaired 2 items (unexplained)"
        in site.run("batch", "nightly", "--at-last-run").err
    )
    assert site.scores() == {"b": large, "a": Decimal("3.5")}
    assert site.reconciled(*DRIFT) == (2, 101, 2, "unexplained")
    assert site.top("sales", "all")["stale"]  # an audit makes old boards no younger
    assert totals(site) == {
        ("a", "x"): Decimal("1.5"),
        ("a", "all"): 2,
        ("b", "all"): large,
        ("c", "all"): -1,
    }
    restated = site.snapshot(NOON, "shop", "item_id", "score", table="restatements")
    assert sorted(restated) == [("all", "a", Decimal("103.5")), ("x", "a", Decimal("101.5"))]
    live.refresh((NOON + 1) * SECOND, site.home.redis_url)
    assert (site.top("sales", "all")["layer"], site.scores()["a"]) == ("live", Decimal("3.5"))


@pytest.mark.parametrize("max_keys", [1, 1000])
def test_copies_days_apart_are_repaired_in_the_stream_too_and_stay_so(site, spark, load_at, max_keys):
    site.define(SHOP + f"stream: {{dedupe_events: 1, max_keys: {max_keys}, pinned: [{{chart: sales}}]}}")
    load_at(NOON - 3 * DAY, [sale("x", "a", 1, NOON - 3 * DAY)])
    load_at(NOON - 2 * DAY, [sale(name, "b", 1, NOON - 2 * DAY) for name in "yz"])
    site.hourly(NOON - DAY)
    load_at(NOON, [sale("x", "a", 7)])
    site.hourly(NOON)
    with closing(LiveBoards(spark, site.lake)) as live:
        live.refresh((NOON + 1) * SECOND, site.home.redis_url)
        assert site.scores() == {"a": 8, "b": 2}
        site.nightly(NOON + 2, "--only", "audit")
        assert site.reconciled(*DRIFT) == (1, 7, 1, "duplicates")
        assert site.reconciled("received", "counted", "duplicates", "displaced") == (0, 0, 0, 1)
        for later in (3, 7200):  # by then the copy would have left the rolling window
            live.refresh((NOON + later) * SECOND, site.home.redis_url)
            assert (site.scores(), site.scores("hour")) == ({"b": 2, "a": 1}, {})
    assert [row["reason"] for row in site.rows("exclusions")] == ["duplicate"]


def test_a_large_log_has_its_changed_days_and_two_others_in_turn_recounted(site, monkeypatch):
    monkeypatch.setattr(audit, "SMALL_LOG_BYTES", 0)
    site.load([sale(ago, "a", 1, NOON - 60 - ago * DAY) for ago in range(15)])
    site.nightly(NOON, "--only", "audit")
    assert site.reconciled("audited_days", "drift_cause") == (15, None)
    site.lake.open("day_totals").delete(f"_day = {NOON // DAY - 11}")
    site.load([sale("late", "a", 10, NOON - 2 * DAY)])
    site.nightly(NOON + 60, "--only", "audit")
    # The day of the last audit, that of the late event, and the two oldest.
    assert (site.reconciled("audited_days", "drift_cause"), totals(site)) == ((4, None), {("a", "all"): 25})

    site.lake.open("day_totals").update({"total": "7"}, predicate=f"_day = {NOON // DAY - 12}")
    site.nightly(NOON + 120, "--only", "audit")
    assert (site.reconciled("audited_days", "drift_cause"), totals(site)) == ((15, None), {("a", "all"): 25})


def test_day_totals_without_their_sum_are_recounted_whole(site, monkeypatch):
    monkeypatch.setattr(audit, "SMALL_LOG_BYTES", 0)
    site.load([sale(ago, "a", 1, NOON - 60 - ago * DAY) for ago in range(5)])
    site.nightly(NOON, "--only", "audit")
    as_first_released = noted(site.deployment.definition)
    site.lake.open("day_totals").delete(f"_day > {NOON // DAY}", commit_properties=as_first_released)
    site.nightly(NOON + 60, "--only", "audit")
    assert (site.reconciled("audited_days", "drift_cause"), totals(site)) == ((5, None), {("a", "all"): 5})


def test_a_deployment_with_no_sum_has_its_copies_removed(site, load_at):
    site.define(SHOP.replace("sum: amount", "max: amount") + "stream: {dedupe_events: 1}")
    load_at(NOON - 3 * DAY, [sale("x", "a", 1, NOON - 3 * DAY)])
    load_at(NOON - 2 * DAY, [sale(name, "b", 2, NOON - 2 * DAY) for name in "yz"])
    site.hourly(NOON - DAY)
    load_at(NOON, [sale("x", "a", 7)])
    site.nightly(NOON)
    assert (site.scores(), site.reconciled(*DRIFT), totals(site)) == (
        {"b": 2, "a": 1},
        (0, 0, 1, "duplicates"),
        {},
    )
