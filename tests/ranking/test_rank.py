from decimal import Decimal

import pytest

from hitparade.ranking.duplicates import merge_ranges
from support.site import NOON, sale

pytestmark = pytest.mark.usefixtures("spark")


def test_ties_go_by_utf8_bytes_and_money_adds_up_exactly(offline):
    events = [sale(1, "😀", "0.3"), sale(2, "\uff21", "0.1"), sale(3, "\uff21", "0.2"), sale(4, "z", "0.3")]
    assert offline.rank(events)["sales", "all", "all"] == [(item, Decimal("0.3")) for item in "z\uff21😀"]


def test_scores_of_64_bits_stay_apart(offline):
    offline.define(
        "fields: {n: integer}\nwindows: {all: {all_time: true}}\n"
        "charts: {best: {max: n}, sum: {sum: n}, mean: {mean: n}}"
    )
    events = [
        {"item_id": item, "n": n, "ts": NOON} for item, n in [("a", 2**63 - 2), *[("b", 2**63 - 1)] * 2]
    ]
    assert offline.rank(events) == {
        ("best", "all"): [("b", 2**63 - 1), ("a", 2**63 - 2)],
        ("mean", "all"): [("b", 2**63 - 1), ("a", 2**63 - 2)],
        ("sum", "all"): [("b", 2**64 - 2), ("a", 2**63 - 2)],
    }


def test_numbers_and_booleans_can_be_dimensions(offline):
    offline.define(
        "time_numbers: epoch\nfields: {price: decimal, new: boolean}\nwindows: {all: {all_time: true}}\n"
        "charts: {hits: {sum: 1, by: [price, new], rollup: []}}"
    )
    boards = offline.rank("item_id,price,new,ts\na,10.50,YES,1\na,10.5,1,1\nb,100,no,1\nc,,no,1\n")
    assert boards == {
        ("hits", "all", "10.5", "true"): [("a", 2)],
        ("hits", "all", "100", "false"): [("b", 1)],
    }


def test_one_large_purchase_is_no_trend(offline):
    offline.define(
        "fields: {amount: decimal}\nwindows: {up: {velocity: {fast: 1h, slow: 10h, market: false}}}\n"
        "charts: {sales: {sum: amount}}"
    )
    events = [sale(0, "whale", 1000, NOON - 3600), *(sale(n, "crowd", 20, NOON - 3600) for n in range(1, 6))]
    # F = 50 ln 2, S = 100 * 2^-0.1 * ln 2 / 10, and the score is (F - S) / sqrt(S + 10).
    assert offline.rank(events, NOON) == {("sales", "up"): [("crowd", Decimal("6.946804"))]}


def test_the_bestsellers_preset_reads_nested_events_and_subtracts_refunds(offline):
    def purchase(item, value, **metadata):
        return {
            "event_type": "purchase",
            "item_id": item,
            "value": value,
            "timestamp": NOON,
            "metadata": metadata,
        }

    offline.config = "bestsellers"
    boards = offline.rank(
        [
            purchase("a", 30, quantity=3),
            purchase("a", -10),
            purchase("b", 25),
            purchase("c", 99, verified=False),
        ]
    )
    assert boards["units", "day", "all", "all"] == [("a", 2), ("b", 1)]
    assert boards["revenue", "day", "all", "all"] == [("b", 25), ("a", 20)]


def test_the_default_time_follows_the_newest_event_and_not_its_later_copy(offline):
    offline.define("windows: {day: {calendar: day}}\ncharts: {hits: {sum: 1}}")
    assert offline.rank("event_id,item_id,ts\ne,a,2025-01-01 23:59\ne,a,2025-01-02 0:01\n") == {
        ("hits", "day"): [("a", 1)]
    }


def test_merged_ranges_keep_the_widest_gaps_open():
    assert merge_ranges([(0, 5), (4, 9), (10, 11), (50, 51), (55, 56)], most=2) == [(0, 11), (50, 56)]
    assert merge_ranges([(0, 5), (4, 9)], most=2) == [(0, 9)]


def test_on_the_bestsellers_preset_buying_in_bulk_and_returning_it_all_sinks_no_rival(offline):
    def purchase(event_id, value, ts, **metadata):
        event = {"event_id": event_id, "event_type": "purchase", "item_id": "rival", "value": value}
        return event | {"timestamp": ts, "metadata": metadata}

    honest = [purchase(f"h{n}", 1, NOON - 9000, user_id=f"h{n}") for n in range(30)]
    bought = [purchase(f"b{n}", 1, NOON - 9000 + n, user_id="u") for n in range(40)]
    returned = [
        purchase(f"r{n}", -1, NOON - 5000 + n % 2 * 3600, user_id="u", refund_of=f"b{n}") for n in range(40)
    ]
    posing = [purchase(f"p{n}", 1, NOON - 60, user_id="u", refund_of="b0") for n in range(3)]
    offline.config = "bestsellers"
    boards = offline.rank([*honest, *bought, *returned, *posing])
    assert boards["units", "day", "all", "all"] == boards["revenue", "all", "all", "all"] == [("rival", 30)]
