"""Holds the stores of distinct counts, formulas, timed sums and rules to plain Python, with many items."""

import json
from collections import Counter, defaultdict
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from hitparade.config.loader import parse_deployment
from hitparade.core.clock import HOUR, MINUTE
from hitparade.ranking.item_rules import GROUP, IS_ELIGIBLE
from hitparade.schemas.tables import MEMBER, TERM_VALUES
from hitparade.streaming.state.events import changes_of_events, dimension_column, extra_column, value_column
from hitparade.streaming.state.moment import Moment
from hitparade.streaming.state.stores import Stores
from hitparade.streaming.state.verdicts import ItemVerdicts

START = 20_000 * 24 * HOUR
# Nepal has its midnight a quarter of an hour before India.
HEAD = """
name: stores
timezone: Asia/Kolkata
timezones: {shop: {np: Asia/Kathmandu}}
fields: {shop: label, n: integer, lead: string}
windows: {day: {calendar: day}, ring: {rolling: 5m, step: 1m}}
"""
TERMS = "score: total * high / (total - 3), terms: {high: {max: n}, total: {sum: n}}"
RULES = "at_most: {entries: 2, per: lead}, eligible: n > 0"
DECIMAL = pa.decimal128(28, 6)


def score(chart, events):
    values = [value for value, _, _ in events]
    if chart.distinct:
        return len({user for _, user, _ in events}), 0
    if chart.formula:
        is_finite = sum(values) != 3
        return Decimal(f"{sum(values) * max(values) / (sum(values) - 3):.6f}") if is_finite else None, 0
    reached = max((time for value, _, time in events if value and chart.has_timed_sums), default=0)
    return sum(values) if sum(values) > 0 else None, reached


def expected(chart, window, events, as_of, groups):
    boards = {}
    for shop in ("np", "in", "all"):
        start = window.local_to({"shop": shop}).start(as_of)
        by_item = defaultdict(list)
        for item, own, *rest in events:
            if shop in (own, "all") and rest[-1] >= start:
                by_item[item].append(rest)
        scored = ((*score(chart, own), item) for item, own in by_item.items())
        above = Counter()
        listed = []
        for negated, _, item in sorted((-x, time, item) for x, time, item in scored if x is not None):
            group = groups.get(item) if chart.has_rules else ""
            above[group] += 1
            if group == "" or (group is not None and above[group] <= 2):
                listed.append((item, -negated))
        boards |= {shop: listed[:5]} if listed else {}
    return boards


def add(stores, chart, events, **options):
    items, shops, values, users, times = zip(*events, strict=True)
    columns = {"item_id": items, dimension_column("shop"): shops, "time": times}
    columns[value_column(chart)] = pa.array(values if chart.measure == "sum" else [1] * len(events), DECIMAL)
    if chart.distinct:
        columns[extra_column(chart, MEMBER)] = users
    if chart.formula:
        columns[extra_column(chart, TERM_VALUES)] = pa.array([[x, x] for x in values], pa.list_(DECIMAL))
    for target, changes in changes_of_events(pa.table(columns), stores.deployment, stores.moment, **options):
        for _, own in changes.for_shards(chart, 2):
            stores[target].add(own)


@pytest.mark.parametrize("rules", ["", RULES])
@pytest.mark.parametrize("measure", ["sum: n", "sum: n, ties: earliest", "distinct: user_id", TERMS])
def test_boards_stay_exact_through_midnights_expiry_recounts_tidying_and_new_verdicts(
    monkeypatch, measure, rules
):
    for module in ("store", "distinct"):
        monkeypatch.setattr(f"hitparade.streaming.state.{module}.FEWEST_TO_TIDY", 50)
    deployment = parse_deployment(f"{HEAD}charts: {{c: {{{measure}, by: [shop], top: 5, {rules}}}}}")
    chart = deployment.charts["c"]
    ring = deployment.windows["ring"].kind
    random = np.random.default_rng(1)
    events = []
    midnight = deployment.windows["day"].start(START)
    stores = Stores(deployment, Moment(midnight - 31 * MINUTE, {ring: midnight - 35 * MINUTE}, ()))
    for minute in range(-30, 10):
        as_of = midnight + minute * MINUTE
        stores.move(Moment(as_of, {ring: (start := ring.start(as_of)) + MINUTE}, ()))
        if leaving := [event for event in events if start <= event[-1] < start + MINUTE]:
            add(stores, chart, leaving, beyond_standings=True)
        draws = random.integers([0, 0, -2, 0, 1], [60, 2, 4, 9, 7 * MINUTE], (80, 5)).tolist()
        new = [(f"i{i + minute * 3}", ["np", "in"][s], n, f"u{u}", as_of - age) for i, s, n, u, age in draws]
        add(stores, chart, new)
        events += new
        if minute % 10 == 0:
            groups = {f"i{n}": ["", "a", "a", "a", "b"][random.integers(5)] for n in range(-90, 90, 2)}
            rows = pa.table({"item_id": list(groups), IS_ELIGIBLE: [True] * 90, GROUP: list(groups.values())})
            stores.verdicts = {"c": ItemVerdicts([rows], is_open=False)} if rules else {}
        if minute % 7 == 0:  # Every other event of these items is voided.
            items = {item for item, *_ in new[:20]}
            events = [event for number, event in enumerate(events) if event[0] not in items or number % 2]
            add(recounted := Stores(deployment, stores.moment), chart, [e for e in events if e[0] in items])
            stores.replace_items(recounted, pa.array(items), ["c"])
        for store, windows in stores.open_ones():
            segments = store.named(numbers := np.arange(store.segment_count()))
            for window in windows:
                found = {
                    segments[number].values[0]: [(item, Decimal(x)) for _, item, x in json.loads(top)]
                    for own, tops, _ in store.boards(numbers, segments, window, deployment)
                    for number, top in zip(own, tops.to_pylist(), strict=True)
                }
                assert found == expected(chart, window, events, as_of, groups), (minute, window.name)
            store.tidy()
