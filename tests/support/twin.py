"""The boards of `DEPLOYMENT`, computed on plain collections. It shares no code with hitparade."""

import math
import random
from collections import defaultdict
from datetime import datetime, timedelta
from decimal import Decimal
from itertools import product
from zoneinfo import ZoneInfo

import pytest

HOUR = 3600
ZONE = ZoneInfo("America/New_York")
START = int(datetime(2024, 11, 3, 18, tzinfo=ZONE).timestamp())  # a Sunday of 25 hours, six before its end
SEASONS = (START + HOUR, START + 7 * HOUR)

DEPLOYMENT = f"""
timezone: America/New_York
fields: {{shop: label, shelf: string, amount: decimal, points: integer}}
windows:
  all: {{all_time: true}}
  ring: {{rolling: 2h, step: 20m}}
  day: {{calendar: day}}
  week: {{calendar: week, top: 2}}
  season:
    seasons:
      one: {datetime.fromtimestamp(SEASONS[0], ZONE).isoformat()}
      two: {datetime.fromtimestamp(SEASONS[1], ZONE).isoformat()}
  hot: {{decay: 1h}}
  trend: {{velocity: {{fast: 30m, slow: 6h, floor: 2}}, min_score: 0.3}}
charts:
  sales: {{where: "type = 'buy'", sum: amount, by: [shop, shelf], rollup: [shop], top: 4}}
  share: {{sum: 12 div points, top: 4, windows: [all, ring]}}
  best: {{max: points, ties: earliest, by: [shop], top: 4, windows: [all, ring, day]}}
  worst: {{min: points, top: 4, windows: [ring, season]}}
  latest: {{last: points, ties: earliest, top: 4, windows: [all, ring, week]}}
"""
FADING = {"hot", "trend"}

_CHARTS = {
    "sales": (
        "sum",
        lambda e: e["amount"] if e["type"] == "buy" else None,
        ["all", "ring", "day", "week", "season", "hot", "trend"],
    ),
    "share": ("sum", lambda e: int(12 / e["points"]) if e["points"] else None, ["all", "ring"]),
    "best": ("max", lambda e: e["points"], ["all", "ring", "day"]),
    "worst": ("min", lambda e: e["points"], ["ring", "season"]),
    "latest": ("last", lambda e: e["points"], ["all", "ring", "week"]),
}
_LEADERBOARD = "  peak: {max: points, ties: earliest, top: 4, windows: [all, day], every_item: true}\n"
_EVERY_CHART = _CHARTS | {"peak": ("max", lambda e: e["points"], ["all", "day"])}


def deployment_of(*charts):
    """With only those charts. One more is on offer: `peak`, which keeps every item."""
    others = tuple(f"  {name}: " for name in _CHARTS if name not in charts)
    kept = (line for line in DEPLOYMENT.splitlines(keepends=True) if not line.startswith(others))
    return "".join(kept) + _LEADERBOARD * ("peak" in charts)


def deliveries(seed, rounds, per_round=60):
    """For each round, the time at its end and what arrived: shuffled, re-sent, late and early events."""
    rng = random.Random(seed)
    sent = []
    time = START
    for _ in range(rounds):
        previous = time
        time = time + rng.choice([300, 1200, 3000, HOUR, 3 * HOUR])
        arrived = []
        for _ in range(per_round):
            if sent and rng.random() < 0.2:
                # A copy, dated the same or differently; if earlier, it takes over from the one that counted.
                original = rng.choice(sent)
                shift = rng.choice([0, 0, rng.randrange(-600, 600)])
                copy = original | {"ts": original["ts"] + shift}
                if not any(
                    e["event_id"] == copy["event_id"] and e["ts"] == copy["ts"] for e in arrived + sent
                ):
                    copy |= {"points": rng.randrange(-3, 9), "item_id": rng.choice([copy["item_id"], "b"])}
                    arrived.append(copy)
                elif not shift:
                    arrived.append(copy)
                continue
            when = rng.choice(
                [rng.randrange(previous, time)] * 4 + [time - rng.randrange(30 * HOUR), time + 600]
            )
            event = {
                "event_id": f"e{rng.getrandbits(40)}",
                "item_id": rng.choice(["a", "a", "a", "b", "b", "c", "d", "É", "Z", "x:{y}"]),
                "type": rng.choice(["buy", "buy", "buy", "view"]),
                "shop": rng.choice(["us", "us", "de", "all", None]),
                "shelf": rng.choice(["A", "A", "b/c", None]),
                "amount": rng.choice([None, *(Decimal(n) for n in ("0.1", "0.2", "2.55", "9.99", "-9.99"))]),
                "points": rng.choice([None, *range(-3, 9)]),
                "ts": when - when % rng.choice([1, 1, 1200]),  # some right on a window's edge
            }
            sent.append(event)
            arrived.append(event)
        rng.shuffle(arrived)
        yield time, arrived


def boards(delivered, as_of, charts=_CHARTS):
    """{(chart, window, *dimension values): [(item, score), ...]}"""
    first = {}
    for event in sorted(delivered, key=lambda e: e["ts"]):
        first.setdefault(event["event_id"], event)
    groups = defaultdict(lambda: defaultdict(list))
    for chart, event in product(charts, first.values()):
        _, value_of, windows = _EVERY_CHART[chart]
        if (value := value_of(event)) is not None:
            for window, segment in product(windows, _segments(chart, event)):
                if _start(window, as_of) <= event["ts"] < as_of:
                    groups[chart, window, *segment][event["item_id"]].append((value, event))
    ranked = {key: _rank(*key[:2], items, as_of) for key, items in groups.items()}
    return {key: entries for key, entries in ranked.items() if entries}


def assert_matches(found, delivered, as_of, charts=_CHARTS, but_window=None):
    found, expected = (
        {key: entries for key, entries in each.items() if key[1] != but_window}
        for each in (found, boards(delivered, as_of, charts))
    )
    assert sorted(found) == sorted(expected)
    for key, entries in expected.items():
        if key[1] in FADING:
            assert [item for item, _ in found[key]] == [item for item, _ in entries], key
            assert [float(s) for _, s in found[key]] == pytest.approx([s for _, s in entries], abs=2e-6), key
        else:
            assert found[key] == entries, key


def _segments(chart, event):
    shops = {event["shop"] or "all", "all"}
    if chart == "sales":
        return [(shop, event["shelf"]) for shop in shops if event["shelf"]]
    return [(shop,) for shop in shops] if chart == "best" else [()]


def _start(window, as_of):
    midnight = datetime.fromtimestamp(as_of - 1, ZONE).replace(hour=0, minute=0, second=0, fold=0)
    return {
        "ring": math.ceil(as_of / 1200) * 1200 - 2 * HOUR,
        "day": midnight.timestamp(),
        "week": (midnight - timedelta(days=midnight.weekday())).timestamp(),
        "season": max([start for start in SEASONS if start < as_of], default=math.inf),
    }.get(window, -math.inf)


def _rank(chart, window, items, as_of):
    measure = _EVERY_CHART[chart][0]
    rows = []
    for item, counted in items.items():
        if measure == "sum":
            score = sum_score(window, item, items, as_of)
            set_at = 0
            if score is None or score <= 0:
                continue
        else:
            key = {
                "max": lambda pair: (pair[0], -pair[1]["ts"]),
                "min": lambda pair: -pair[0],
                "last": lambda pair: (pair[1]["ts"], pair[1]["event_id"]),
            }[measure]
            score, event = max(counted, key=key)
            set_at = 0 if chart == "worst" else event["ts"]
        rows.append((score if measure == "min" else -score, set_at, item.encode(), item, score))
    return [(item, score) for *_, item, score in sorted(rows)[: 2 if window == "week" else 4]]


def sum_score(window, item, items, as_of):
    """`items` has the value and the event of all that counts on the board, by item."""

    def faded(name, hours, ones=False):
        return math.fsum(
            (1 if ones else float(v)) * 2 ** ((e["ts"] - as_of) / HOUR / hours) for v, e in items[name]
        )

    def rate(name, hours, ones=False):
        return max(0, faded(name, hours, ones)) * math.log(2) / hours

    def busiest(names, hours):
        return min(names, key=lambda name: (-rate(name, hours, ones=True), name.encode()), default=None)

    if window == "hot":
        return round(faded(item, 1), 6) if faded(item, 1) >= 0.1 else None
    if window == "trend":
        others = [name for name in items if name != item]
        rest = set(others) - {busiest(others, 0.5), busiest(others, 6)}
        now, usual = (sum(rate(name, hours, ones=True) for name in rest) for hours in (0.5, 6))
        market = (now + 2) / (usual + 2)
        score = (rate(item, 0.5) - market * rate(item, 6)) / math.sqrt(market * rate(item, 6) + 2)
        return round(score, 6) if score >= 0.3 and faded(item, 0.5, ones=True) >= 2 else None
    return sum(value for value, _ in items[item])
