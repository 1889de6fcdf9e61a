"""New versions, deletes and refunds, live and in the batch runs, however old the first event is."""

import pytest

from support.site import NOON, iso, sale
from support.ticks import ticking
from support.topics import produce

DAY = 86_400
ORDERS = """
fields: {amount: integer, status: label, refund_of: string}
gates: off
stream: {shards: 2}
windows: {all: {all_time: true}}
"""


@pytest.mark.slow
def test_a_new_version_replaces_the_old_one_and_its_use_of_a_limit_and_a_delete_removes_it(site, spark):
    chart = "sales: {sum: amount, where: status = 'paid', limits: [{per: [user_id], every: week}]}"
    site.define(f"{ORDERS}duplicates: latest\ncharts: {{{chart}}}")
    paid = {"status": "paid", "user_id": "u"}
    site.load([sale("old", "a", 100, NOON - 400 * DAY, **paid), sale("o", "b", 1, NOON - 60, **paid)])
    site.hourly(NOON)
    with ticking(site, spark) as (_, tick):
        tick(NOON + 1)
        tick(
            NOON + 9,
            [sale("old", "a", 100, NOON + 2, status="cancelled"), sale("o", "c", 5, NOON - 60, **paid)],
        )
        assert site.scores() == {"c": 5}
        tick(NOON + 19, [sale("o", "b", 7, NOON - 61, **paid), sale("p", "d", 9, NOON + 10, **paid)])
        assert site.scores() == {"c": 5}
        produce(site, {"event_id": "o", "__deleted": "true", "__source_ts_ms": (NOON + 20) * 1000})
        tick(NOON + 29, [sale("q", "e", 2, NOON + 21, status="paid")])
        assert site.scores() == {"d": 9, "e": 2}
    site.hourly(NOON + 30)
    assert site.scores() == {"d": 9, "e": 2}


@pytest.mark.release
def test_an_hourly_run_finds_a_version_that_the_stream_has_forgotten(site):
    settings = ORDERS.replace("shards: 2", "dedupe_events: 1, dedupe: 1s")
    site.define(f"{settings}duplicates: latest\ncharts: {{sales: {{max: amount}}}}")
    for event in (sale("o", "a", 5, NOON - 90 * DAY), sale("x", "b", 1), sale("y", "b", 2)):
        site.load([event])
    site.hourly(NOON)
    site.load([sale("o", "a", 3)])
    site.hourly(NOON + 9)
    assert site.scores() == {"a": 3, "b": 2}


@pytest.mark.slow
def test_a_refund_follows_its_sale_even_if_that_comes_later_or_is_voided(site, spark):
    chart = "sales: {sum: amount, limits: [{per: [user_id], every: 1h}]}"
    site.define(f"{ORDERS}reverses: refund_of\ncharts: {{{chart}}}")
    old = NOON - 30 * DAY
    site.load([sale(0, "a", 1000), sale(1, "a", 1, old, user_id="u"), sale(2, "a", 2, old + 1, user_id="u")])
    site.hourly(NOON)
    with ticking(site, spark) as (_, tick):
        tick(NOON + 1)
        tick(NOON + 2, [sale(f"r{n}", "a", -n, NOON, user_id="u", refund_of=n) for n in (1, 2, 4)])
        assert site.scores() == {"a": 1000}
        tick(NOON + 3, [sale(4, "a", 40, NOON + 1, user_id="u")])
        assert site.scores() == {"a": 1036}
        site.hourly(NOON + 4)
        site.run("moderate", "void", "--event", "4", "--why", "a test order")
        tick(NOON + 5)
        assert site.scores() == {"a": 1000}
    site.hourly(NOON + 6)
    assert site.scores() == {"a": 1000}
    assert (
        "2 events left out: it reverses an event that does not count"
        in site.run("explain", "sales", "all", "a").out
    )


@pytest.mark.release
def test_an_erasure_leaves_a_refund_tied_to_its_sale_and_no_trace_of_a_ranked_person(site):
    fields = ORDERS.replace("status: label", "device: string, number: string")
    charts = "charts: {sales: {sum: amount}, buyers: {sum: 1, item: user_id}}"
    site.define(f"{fields}people: [device]\nunique: [device, number]\nreverses: refund_of\n{charts}")
    site.run(
        "catalog", "load", site.file([{"item_id": "ann", "name": "Ann Lee"}, {"item_id": "a", "name": "Mug"}])
    )
    sales = [sale(None, "a", 10, device="dev7", number=1), sale("s", "a", 1, user_id="ann")]
    site.load([*sales, sale("r", "a", -3, refund_of="dev7:1")])
    site.hourly(NOON)
    site.run("erase", "--user", "dev7", "ann", "a", "--as-of", iso(NOON + 1))
    site.nightly(NOON + 2)
    assert site.scores() == {"a": 7}
    assert "dev7" not in repr(site.rows("events"))
    assert [row["name"] for row in site.rows("catalog")] == ["Mug"]
