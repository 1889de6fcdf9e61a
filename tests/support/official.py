"""A twin of the wider chart model, with its features used together. It shares no code with hitparade."""

import math
import random
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from itertools import product
from zoneinfo import ZoneInfo

HOUR = 3600
# Within a day, India has its midnight at a half hour, and New York ends a Sunday of 25 hours.
START = int(datetime(2024, 11, 3, 16, tzinfo=UTC).timestamp())
ZONES = {"in": "Asia/Kolkata", "us": "America/New_York"}
HOME = "Europe/London"

_HEAD = f"""
timezone: {HOME}
timezones: {{country: {{IN: {ZONES["in"]}, us: {ZONES["us"]}}}}}
fields:
  country: label
  genres: {{labels: "|"}}
  artists: {{strings: ";"}}
  lead: string
  released: time
  stars: integer
  refund_of: string
gates: off
windows:
  all: {{all_time: true}}
  ring: {{rolling: 2h, step: 20m}}
  day: {{calendar: day}}
  week: {{calendar: week}}
charts:
"""
_DAILY = "limits: [{per: [user_id, item_id], every: day, events: 2}]"
_CHARTS = {
    "plays": f"sum: stars, ties: earliest, by: [country], {_DAILY}, windows: [all, ring, day, week]",
    "genres": "sum: 1, by: [genres, country], rollup: [genres], windows: [ring, day]",
    "fans": "distinct: user_id, item: artists, by: [country], windows: [all, ring, day]",
    "best": "max: stars, item: artists, ties: earliest, by: [country], windows: [ring, day]",
    "rated": (
        "score: (total + high - low) / (n - 2), by: [country], windows: [all, ring, day], "
        "terms: {total: {sum: stars}, n: {sum: 1}, high: {max: stars}, low: {min: stars}}, "
        "at_most: {entries: 2, per: lead}, limits: [{per: [user_id], every: week, events: 9}]"
    ),
    "varied": "sum: 1, at_most: {entries: 1, per: lead}, by: [country], windows: [all, ring]",
    "fresh": "distinct: genres, eligible: released > as_of - interval 9 hours, windows: [all, ring]",
    "contest": "sum: stars, item: user_id, ties: earliest, every_item: true, windows: [all, day]",
}
_WINDOWS = {name: text.split("windows: [")[1].split("]")[0].split(", ") for name, text in _CHARTS.items()}
_LIMITS = {"plays": (["user_id", "item_id"], "day", 2), "rated": (["user_id"], "week", 9)}
_MOST = {"rated": 2, "varied": 1}
TOP = 4

CATALOG = {
    f"t{number}": {
        "lead": ["Ada", "Ada", "Ada", "ada", "Bo", "Bo", None][number],
        "artists": [["Ada"], ["Ada", "Bo"], ["Ada", "Cy", "Bo"], ["ada"], ["Bo"], None, ["Cy"]][number],
        "genres": [["pop"], ["pop", "rock"], None, ["all", "jazz"], ["rock"], ["jazz"], ["pop"]][number],
        "released": START + (3 * number - 9) * HOUR,
    }
    for number in range(7)
}


def deployment(charts=tuple(_CHARTS), *, is_changing=False):
    """If it `is_changing`, the latest version of an event counts, and refunds are tied to their sales."""
    changing = "duplicates: latest\nreverses: refund_of\n" * is_changing
    return _HEAD + "".join(f"  {name}: {{{_CHARTS[name]}, top: {TOP}}}\n" for name in charts) + changing


def catalog_rows(catalog=CATALOG):
    return [{"item_id": item, **attributes} for item, attributes in catalog.items()]


def deliveries(seed, rounds, per_round=70):
    """Yields each round's end and what arrived: late events, new versions, and refunds even before a sale."""
    rng = random.Random(seed)
    sent = []
    time = START
    number = 0
    for step in [2 * HOUR, 2700, 5 * HOUR + 1200, 300, 5 * HOUR, 1200][:rounds]:
        previous = time
        time += step
        arrived = []
        for _ in range(per_round):
            when = rng.choice([rng.randrange(previous, time)] * 4 + [time - rng.randrange(30 * HOUR)])
            number += 1
            event = {
                "event_id": f"e{number}",
                "item_id": f"t{rng.choice([0, 0, 1, 1, *range(8)])}",
                "user_id": rng.choice([None, *"uuvwxy"]),
                "country": rng.choice(["us", "us", "in", "in", "de", None]),
                "genres": rng.choice([None, None, None, ["folk", "pop"]]),
                "stars": rng.choice([None, -1, 0, 1, 1, 2]),
                "ts": when,
            }
            if sent and rng.random() < 0.15:
                original = rng.choice(sent)
                event["event_id"] = original["event_id"]
                event["item_id"] = rng.choice([original["item_id"]] * 3 + ["t1"])
            elif rng.random() < 0.15:
                event["refund_of"] = f"e{rng.randrange(number + 30)}"
            sent.append(event)
            arrived.append(event)
        yield time, arrived


def boards(delivered, as_of, charts=tuple(_CHARTS), *, is_changing=False, judged_at=None, catalog=CATALOG):
    """Returns {(chart, window, *dimension values): [(item, score), ...]}."""
    versions = {}
    in_order = sorted(delivered, key=lambda event: event["ts"])
    for event in reversed(in_order) if is_changing else in_order:
        own = {name: value for name, value in event.items() if value is not None}
        versions.setdefault(
            event["event_id"], defaultdict(lambda: None, catalog.get(event["item_id"], {}) | own)
        )
    events = sorted(versions.values(), key=lambda event: (event["ts"], event["event_id"]))
    groups = defaultdict(lambda: defaultdict(list))
    for chart in charts:
        for event in _counting(chart, events, is_changing):
            for window, segment, item in product(
                _WINDOWS[chart], _segments(chart, event), _items(chart, event)
            ):
                if start(window, as_of, segment[-1] if segment else None) <= event["ts"] < as_of:
                    groups[chart, window, *segment][item].append(event)
    ranked = {key: _rank(key[0], items, judged_at or as_of, catalog) for key, items in groups.items()}
    return {key: entries for key, entries in ranked.items() if entries}


def start(window, as_of, country):
    midnight = datetime.fromtimestamp(as_of - 1, ZoneInfo(ZONES.get(country, HOME)))
    midnight = midnight.replace(hour=0, minute=0, second=0, fold=0)
    return {
        "ring": math.ceil(as_of / 1200) * 1200 - 2 * HOUR,
        "day": midnight.timestamp(),
        "week": (midnight - timedelta(days=midnight.weekday())).timestamp(),
    }.get(window, -math.inf)


def _counting(chart, events, is_changing):
    def is_reversal(event):
        return is_changing and event["refund_of"]

    needed = {"fans": "user_id", "fresh": "genres", "genres": "ts", "varied": "ts"}.get(chart, "stars")
    per, every, allowed = _LIMITS.get(chart, ([], None, None))
    used = Counter()
    passing = []
    for event in events:
        if event[needed] is None or not _items(chart, event):
            continue
        if per and all(event[name] for name in per) and not is_reversal(event):
            period = start(every, event["ts"] + 1, event["country"])
            used[group := (period, *(event[name] for name in per))] += 1
            if used[group] > allowed:
                continue
        passing.append(event)
    ids = {event["event_id"] for event in passing}
    return [event for event in passing if not is_reversal(event) or event["refund_of"] in ids]


def _items(chart, event):
    if chart == "contest":
        return [event["user_id"]] if event["user_id"] else []
    return event["artists"] or [] if chart in ("fans", "best") else [event["item_id"]]


def _segments(chart, event):
    if chart == "genres":
        return [(genre, event["country"]) for genre in {*(event["genres"] or []), "all"} if event["country"]]
    return [()] if chart in ("fresh", "contest") else [(c,) for c in {event["country"] or "all", "all"}]


def _score(chart, events):
    """Returns the score, or None if the item is not listed, and the time that breaks a tie."""
    stars = [event["stars"] for event in events]
    match chart:
        case "plays" | "contest":
            return sum(stars) if sum(stars) > 0 else None, max(
                (e["ts"] for e in events if e["stars"]), default=0
            )
        case "best":
            return max(stars), min(event["ts"] for event in events if event["stars"] == max(stars))
        case "fans":
            return len({event["user_id"] for event in events}), 0
        case "fresh":
            return len({genre for event in events for genre in event["genres"]}), 0
        case "rated" if len(stars) == 2:
            return None, 0
        case "rated":
            return Decimal(f"{(sum(stars) + max(stars) - min(stars)) / (len(stars) - 2):.6f}"), 0
    return len(events), 0


def _rank(chart, items, judged_at, catalog):
    scored = ((*_score(chart, events), item) for item, events in items.items())
    listed = []
    above = Counter()
    for score, _, item in sorted((-s, time, item) for s, time, item in scored if s is not None):
        attributes = catalog.get(item, {})
        if chart == "fresh" and not attributes.get("released", -math.inf) > judged_at - 9 * HOUR:
            continue
        above[lead := attributes.get("lead")] += 1
        if not (lead and above[lead] > _MOST.get(chart, math.inf)):
            listed.append((item, -score))
    return listed[:TOP]
