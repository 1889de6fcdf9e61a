"""Holds the shards' arrays to plain Python, and to ranking every row."""

import json
from collections import Counter, defaultdict
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from hitparade.config.chart import Limit, Segment
from hitparade.core.clock import HOUR, MINUTE, SECOND
from hitparade.ranking import limbs
from hitparade.ranking.listing import list_sums
from hitparade.ranking.market import market_sums
from hitparade.ranking.segments import SegmentedRows
from hitparade.ranking.terms import FadedSum, chart_terms
from hitparade.ranking.totals import Totals
from hitparade.streaming.state import arrays, ranking, runs
from hitparade.streaming.state.arrays import GrowingColumns, Names
from hitparade.streaming.state.counts import Block, LimitCounts
from hitparade.streaming.state.events import changes_of_events, dimension_column, value_column
from hitparade.streaming.state.ids import Arrivals, RecentIds
from hitparade.streaming.state.moment import Moment, Target
from hitparade.streaming.state.runs import Fingerprints
from hitparade.streaming.state.schedule import Schedule
from hitparade.streaming.state.stores import Stores

START = 20_000 * 24 * HOUR - 25 * MINUTE
WINDOWS = """
fields: {shop: label, n: integer}
windows:
  all: {all_time: true}
  day: {calendar: day}
  ring: {rolling: 5m, step: 1m}
  warm: {decay: 5s, min_score: 0.001}
  up: {velocity: {fast: 10m, slow: 2h}, min_events: 3}
"""


class Replay:
    """Gives stores the events of one minute after another, as the shards do, and keeps them all."""

    def __init__(self, offline, chart):
        offline.define(f"{WINDOWS}charts: {{c: {chart}}}")
        self.deployment = offline.deployment
        self.chart, self.ring = self.deployment.charts["c"], self.deployment.windows["ring"].kind
        self.stores = Stores(self.deployment, self._moment(START))
        self.as_of = START
        self.events = np.zeros((0, 4), np.int64)

    def tick(self, items, values, random):
        """Any event may be late. The next step to leave is always known, so no event is read twice."""
        self.as_of += MINUTE
        self.stores.move(moment := self._moment(self.as_of))
        start = self.ring.start(self.as_of)
        old = self.events[(self.events[:, 3] >= start) & (self.events[:, 3] < start + MINUTE)]
        self._add(old, moment, beyond_standings=True)
        times = self.as_of - 1 - random.integers(0, random.choice([MINUTE, 7 * MINUTE]), len(items))
        self._add(new := np.column_stack([items, random.integers(0, 2, len(items)), values, times]), moment)
        self.events = np.concatenate([self.events, new])

    def later(self, items, values, by):
        self.as_of += by
        self.stores.move(moment := self._moment(self.as_of))
        items = items.astype(np.int64)
        self._add(
            np.column_stack([items, items // 2 % 2, values, np.full(len(items), self.as_of - 1)]), moment
        )

    def boards(self, window, hidden=()):
        store = self.stores[self.stores.moment.open_target(self.chart, window)]
        store.hide(pa.array(hidden, pa.string()))
        segments = store.named(numbers := np.arange(store.segment_count()))
        found = parsed(store.boards(numbers, segments, window, self.deployment), segments)
        hot = numbers[: 2 + (self.as_of // MINUTE % 9 > 1)]
        kept = parsed(store.hot_boards(hot, segments[: len(hot)], window, self.deployment), segments)
        assert kept == {
            values: top
            for values, top in found.items()
            if values in dict(map(reversed, segments[: len(hot)]))
        }
        return found

    def inside(self, window, shop):
        events = self.events[self.events[:, 3] >= (window.start(self.as_of) or 0)]
        return events if shop == "all" else events[events[:, 1] == int(shop)]

    def _moment(self, as_of):
        return Moment(as_of, {self.ring: self.ring.start(as_of) + MINUTE}, ())

    def _add(self, events, moment, **options):
        columns = {
            "item_id": pa.array([f"i{n}" for n in events[:, 0]], pa.string()),
            dimension_column("shop"): pa.array(events[:, 1]).cast(pa.string()),
            value_column(self.chart): pa.array(events[:, 2]).cast(pa.decimal128(28, 6)),
            "time": events[:, 3],
            "event_id": pa.array(events[:, 2]).cast(pa.string()),
        }
        for target, changes in changes_of_events(pa.table(columns), self.deployment, moment, **options):
            for _, own in changes.for_shards(self.chart, 2):
                self.stores[target].add(own)


def parsed(boards, segments):
    return {
        segments[number].values: [(item, pytest.approx(float(x), abs=2e-6)) for _, item, x in json.loads(top)]
        for numbers, tops, _ in boards
        for number, top in zip(numbers, tops.to_pylist(), strict=True)
    }


def ranked_whole(replay, window, shop, hidden):
    """Works from every item's events, with no contenders."""
    terms = {}
    events = replay.events if shop == "all" else replay.events[replay.events[:, 1] == int(shop)]
    items, _, values, times = events.T
    for term in chart_terms(replay.chart):
        if isinstance(term, FadedSum):
            weights = np.exp2((times - replay.as_of) / term.half_life) * (1 if term.of_ones else values)
            terms[term.column] = np.bincount(items, weights, 300)
        elif term.limb in ("_units", "_events"):
            weights = (times >= (term.span.start(replay.as_of) or 0)) * (
                values if term.limb == "_units" else 1
            )
            terms[term.column] = np.bincount(items, weights, 300).astype(np.int64)
    names = [f"i{n}" for n in range(300)]
    totals = Totals(pa.table({"item_id": names}), terms)
    segmented = np.zeros(300, np.int32)
    markets = market_sums(totals, segmented, [window])
    segments = [Segment("c", (shop,))]
    shown = ~np.isin(names, hidden)
    return parsed(
        list_sums(totals, SegmentedRows(segments, segmented), markets, shown, window, replay.deployment),
        segments,
    )


def traffic(replay, random, minute):
    items = random.zipf(1.2, random.choice([0, 5, 300])) % 300
    values = random.integers(-2, 9, len(items))
    if minute % 13 == 0:  # takes back all that the leaders have
        totals = np.bincount(replay.events[:, 0], replay.events[:, 2], 300).astype(np.int64)
        items = np.argsort(totals)[-12:]
        values = -totals[items]
    return items, values


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize(
    "chart",
    ["{sum: n, by: [shop], top: 5}", "{mean: n, by: [shop], top: 5, min_events: 2, windows: [day, ring]}"],
)
def test_contenders_give_the_boards_of_all_rows_through_refunds_expiry_and_hiding(offline, seed, chart):
    replay = Replay(offline, chart)
    random = np.random.default_rng(seed)
    for minute in range(1, 41):  # past a midnight, and past 400 half-lives
        replay.tick(*traffic(replay, random, minute), random)
        hidden = [f"i{n}" for n in range(1, 9)] if minute % 10 > 6 else []
        for window in replay.chart.windows if minute % 5 else ():
            whole = [ranked_whole(replay, window, shop, hidden) for shop in ("0", "1", "all")]
            assert replay.boards(window, hidden) == whole[0] | whole[1] | whole[2], (minute, window.name)
    store = replay.stores[Target("c")]
    window = replay.chart.windows[-1 if "mean" in chart else -2]
    assert len(store.contenders(np.arange(3), window)) < len(store) / 4


def test_a_hot_velocity_board_keeps_its_shortlist_between_quick_ticks_and_equals_the_others(
    offline, monkeypatch
):
    replay = Replay(offline, "{sum: n, by: [shop], top: 8, windows: [up]}")
    (window,) = replay.chart.windows
    random = np.random.default_rng(1)
    replay.tick(random.zipf(1.1, 20_000) % 3000, random.integers(1, 4, 20_000), random)
    store = replay.stores[Target("c")]
    made_again = []
    numbers = np.arange(3)
    segments = store.named(np.arange(3))

    def counted(chosen, window, contenders=store.contenders):
        made_again.extend(chosen)
        return contenders(chosen, window)

    for second in range(1, 91):
        # A burst, refunds of the leaders, and a market that slows down to a halt.
        items = np.append(random.zipf(1.1, 40 * (second < 50)) % 3000, [second * 31] * (second % 7 * 9))
        replay.later(items, np.where(items <= second % 11, -300, 2), 3 * SECOND)
        with monkeypatch.context() as patch:
            patch.setattr(store, "contenders", counted)
            hot = parsed(store.hot_boards(numbers, segments, window, replay.deployment), segments)
        assert hot == parsed(store.boards(numbers, segments, window, replay.deployment), segments), second
    assert 3 < len(made_again) < 90
    assert len(store._kept["up"]._rows) < len(store.contenders(numbers, window)) / 3


@pytest.mark.parametrize("unit", ["1", "0.000001", "999999999.5"])
def test_kept_rankings_equal_a_sort_through_ties_refunds_and_hiding_and_seldom_read_all_rows(
    offline, monkeypatch, unit
):
    offline.define(f"{WINDOWS}charts: {{c: {{sum: n, by: [shop], rollup: [], top: 6, windows: [all]}}}}")
    (chart,) = offline.deployment.charts.values()
    deployment = offline.deployment
    store = Stores(deployment, moment := Moment(START, {}, ()))[Target("c")]
    random = np.random.default_rng(1)
    totals = defaultdict(Counter)
    passes = []
    monkeypatch.setattr(arrays, "_CHUNK", 100)
    monkeypatch.setattr(ranking, "_MOST_UNSORTED", 40)
    monkeypatch.setattr(store, "rows_in", lambda some, real=store.rows_in: passes.append(some) or real(some))
    for tick in range(120):
        shops = random.integers(0, 3 + tick // 20, 60 if tick else 900).astype(str).tolist()
        items = [f'{n % 2 * "a long start, é"}"{n}' for n in random.integers(0, 200, len(shops))]
        events = [
            (*key, Decimal(unit) * int(random.integers(-1, 3))) for key in zip(shops, items, strict=True)
        ]
        if tick % 25 == 24:
            events += [("0", item, -total) for item, total in totals["0"].most_common(15)]
        for shop, item, value in events:
            totals[shop][item] += value
        shops, items, values = zip(*events, strict=True)
        columns = {"item_id": items, dimension_column("shop"): shops, "time": [START - 1] * len(items)}
        table = pa.table(columns | {value_column(chart): pa.array(values, pa.decimal128(28, 6))})
        ((_, changes),) = changes_of_events(table, deployment, moment)
        store.add(next(changes.for_shards(chart, 1))[1])
        hidden = [item for item, _ in totals["1"].most_common(tick % 30 // 10 * 4)]
        store.hide(pa.array(hidden, pa.string()))
        segments = store.named(numbers := np.flatnonzero(random.random(store.segment_count()) < 0.6))
        tops = {
            segments[index].values[0]: [(item, Decimal(score)) for _, item, score in json.loads(top)]
            for indexes, texts, _ in store.boards(numbers, segments, chart.windows[0], deployment)
            for index, top in zip(indexes, texts.to_pylist(), strict=True)
        }
        for _, (shop,) in segments:
            listed = sorted((-x, item) for item, x in totals[shop].items() if x > 0 and item not in hidden)
            assert tops.get(shop, []) == [(item, -x) for x, item in listed[:6]], (tick, shop)
    assert 2 < len(passes) < 15
    assert max(map(len, store._kept["all"]._rows.values())) == 14


@pytest.mark.parametrize("measure", ["max", "min", "last"])
def test_the_winning_event_of_each_window(offline, measure):
    replay = Replay(offline, f"{{{measure}: n, by: [shop], top: 5, windows: [all, day, ring]}}")
    random = np.random.default_rng(1)
    sign = -1 if measure == "min" else 1
    for _ in range(30):
        items = random.zipf(1.2, random.choice([0, 5, 300])) % 300
        replay.tick(items, random.integers(-500, 500, len(items)), random)
        for window in replay.chart.windows:
            expected = {}
            for shop in ("0", "1", "all"):
                events = replay.inside(window, shop).tolist()
                events.sort(key=lambda event: event[3] if measure == "last" else sign * event[2])
                scores = {f"i{item}": value for item, _, value, _ in events}
                if scores:
                    expected[shop,] = sorted(scores.items(), key=lambda entry: (-sign * entry[1], entry[0]))[
                        :5
                    ]
            assert replay.boards(window) == expected


@pytest.mark.parametrize("window", ["all", "day", "ring", "warm"])
def test_a_sketch_keeps_to_its_floor_and_the_floor_to_the_stated_error(offline, window):
    chart = f"{{sum: n, by: [shop], top: 5, windows: [all, {window}], sketch: {{error: 0.05}}}}"
    replay = Replay(offline, chart.replace("all, all", "all"))
    random = np.random.default_rng(1)
    window = replay.deployment.windows[window]
    floors = []
    for minute in range(1, 41):
        replay.tick(*traffic(replay, random, minute), random)
        store = replay.stores[Target("c")]
        listed = replay.boards(window)
        assert len(store) <= 3 * 20 * len(replay.chart.windows)
        for number, (_, (shop,)) in enumerate(store.named(np.arange(store.segment_count()))):
            items, _, values, times = replay.inside(window, shop).T
            values = values * np.exp2((times - replay.as_of) / 5e6) if window.name == "warm" else values
            exact = {f"i{n}": total for n, total in enumerate(np.bincount(items, values, 300))}
            (floor,) = store.max_errors(np.array([number]), window)
            assert all(
                abs(score.expected - exact[item]) <= floor + 1e-5 for item, score in listed.get((shop,), [])
            )
            seen = np.abs(replay.events[:, 2]).sum() * 2 if window.name == "ring" else np.abs(values).sum()
            assert floor <= seen / 20 + 1e-9
            floors.append(floor)
    assert max(floors) > 0


def test_rows_that_hold_nothing_are_dropped(offline, monkeypatch):
    monkeypatch.setattr("hitparade.streaming.state.store.FEWEST_TO_TIDY", 100)
    replay = Replay(offline, "{sum: n, by: [shop], top: 5, windows: [ring]}")
    random = np.random.default_rng(1)
    (window,) = replay.chart.windows
    for minute in range(60):
        replay.tick(np.arange(5) + 5 * minute, np.ones(5, np.int64), random)
        replay.stores[Target("c")].tidy()
        assert replay.boards(window).get(("all",)) == ranked_whole(replay, window, "all", []).get(("all",))
    assert len(replay.stores[Target("c")]) <= 100


@pytest.mark.parametrize("hashes", [2**62, 7])
def test_names_keep_their_numbers_even_if_their_hashes_are_equal(monkeypatch, hashes):
    monkeypatch.setattr(arrays, "hashes_of", lambda names, real=arrays.hashes_of: real(names) % hashes)
    names = Names(pa.large_string())
    numbers = {}
    random = np.random.default_rng(1)
    for _ in range(8):
        some = [f"é{n}" * (n % 5 + 1) for n in random.permutation(400)[:90]]
        assert names.find(pa.array(some)).tolist() == [numbers.get(name, -1) for name in some]
        assert names.numbers(pa.array(some)).tolist() == [numbers.setdefault(x, len(numbers)) for x in some]
    assert names.values.to_pylist() == list(numbers)


def test_a_column_widens_for_a_sum_that_32_bits_cannot_hold():
    (columns := GrowingColumns()).grow(3)
    for _ in range(3):
        columns.add("n", np.array([2, 0]), np.array([-(2**30), 7]))
    columns.grow(4)
    assert columns.take("n", np.arange(4)).tolist() == [21, 0, -3 * 2**30, 0]


def test_limbs_hold_any_value_exactly():
    texts = [
        "0",
        "0.000001",
        "-0.000001",
        "-9.99",
        "9223372036854.775808",
        "-1000000000",
        "9" * 22 + ".999999",
    ]
    values = pa.array(map(Decimal, ["1", *texts, "-" + texts[-1]]), pa.decimal128(28, 6))[1:]
    assert limbs.exactly(limbs.of_decimals(values)).to_pylist() == values.to_pylist()


def fingerprints(names):
    """Every two names share a hash."""
    return Fingerprints(np.asarray(names, np.int64) // 2 * 7919, np.asarray(names, np.int32) % 2)


def test_of_the_copies_of_an_event_the_earliest_that_is_not_held_beats_the_others(monkeypatch):
    monkeypatch.setattr(runs, "_LONGEST_RUN", 150)
    ids = RecentIds()
    earliest = {}
    counting = {}
    random = np.random.default_rng(1)
    verdicts = Counter()
    for position in range(1, 30):
        ids.keep(list(range(0, position + 1, 10)))
        names = random.integers(0, 250, 40) * 2
        times = random.integers(0, 4, 40)
        is_held = random.random(40) < 0.2
        items = random.integers(-1, 1, 40).astype(np.int8)
        copies = ids.judge(
            Arrivals(fingerprints(names), times, np.full(40, position), np.arange(40), is_held, items)
        )
        conflicts = 0
        displaced = dict(zip(copies.displaces.tolist(), copies.displaced_times.tolist(), strict=True))
        for row in sorted(range(40), key=times.__getitem__):
            known = earliest.get(names[row])
            assert copies.is_beaten[row] == (known is not None and known <= times[row])
            wins = not (copies.is_beaten[row] or is_held[row])
            assert displaced.get(row) == (known if wins else None)
            conflicts += known is not None and counting[names[row]] != items[row]
            if wins:
                earliest[names[row]] = times[row]
                counting[names[row]] = items[row]
            verdicts[wins, known is None] += 1
        assert copies.conflicts == conflicts
    assert len(verdicts) == 4


def test_an_id_is_forgotten_with_its_generation_and_a_shared_hash_is_no_copy():
    def is_copy(name, position):
        one = np.array([position])
        return ids.judge(Arrivals(fingerprints([name]), one, one, one, np.array([False]), one)).is_beaten[0]

    (ids := RecentIds()).keep([0, 5])
    ids.remember(fingerprints([2, 4, 6]), np.zeros(3, np.int64), np.array([4, 4, 5]), np.zeros(3, np.int8))
    assert [is_copy(2, 6), is_copy(7, 6)] == [True, False]
    ids.keep([5, 7])
    assert [is_copy(name, 7) for name in (2, 4, 6)] == [True, False, True]


def test_limits_go_by_arrival_and_then_by_time():
    counts = LimitCounts([Limit(("a",), HOUR, 1), Limit(("b",), HOUR, 3)])
    seen = Counter()
    random = np.random.default_rng(1)
    counts.keep([Block(HOUR, 0), Block(HOUR, 1)])
    for position in range(10):
        groups = random.integers(0, 90, 60)
        rules = groups % 2
        times = groups % 3 * HOUR + random.permutation(60)
        claims = {"hash": groups, "check": groups, "rule": rules, "time": times, "sequence": np.arange(60)}
        over = set(
            counts.judge(pa.table(claims | {"position": np.full(60, position), "block": groups % 3})).tolist()
        )
        seen = Counter(
            {group: count for group, count in seen.items() if group % 3 < 2}
        )  # the third is not kept
        for row in np.argsort(times):
            seen[groups[row]] += 1
            assert (row in over) == (seen[groups[row]] > (1, 3)[rules[row]])


def test_changed_segments_share_the_ticks_evenly_and_none_waits_longer():
    (by_segment := GrowingColumns()).grow(4000)
    schedule = Schedule(by_segment)
    turns = []
    assert len(schedule.due(START, 40, 300)) == 4000
    schedule.note_publication(np.arange(4000), START)
    schedule.note_change(np.arange(2000), START)
    for as_of in range(START + 1, START + 301):
        turns.append(due := schedule.due(as_of, 40, 300))
        schedule.note_publication(due, as_of)
    assert set(np.concatenate(turns[:40])) >= set(range(2000))
    assert set(np.concatenate(turns)) == set(range(4000))
    assert max(map(len, turns)) < 80
