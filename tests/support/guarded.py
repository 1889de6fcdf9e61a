"""The boards of a deployment with limits, a mean, voids and a catalog, on plain collections."""

import math
import random
from collections import Counter, defaultdict
from decimal import ROUND_HALF_UP, Decimal
from itertools import product

from support.site import NOON

HOUR = 3600
SUMMED = """
fields: {ip: string, amount: integer, shelf: label}
windows:
  all: {all_time: true}
  ring: {rolling: 2h, step: 20m}
gates: off
charts:
  stars: {mean: amount, min_events: 3, top: 4, limits: [{per: [user_id, item_id], every: 2h}]}
  sales:
    sum: amount
    by: [shelf]
    top: 4
    limits:
      - {per: [user_id, item_id], every: 1h}
      - {per: [ip], every: 20m, events: 3, where: amount > 0}
"""
WITH_MAX = SUMMED + "  best: {max: amount, top: 4, limits: [{per: [user_id], every: 1h, events: 2}]}\n"

_LIMITS = {
    "stars": [(("user_id", "item_id"), 2 * HOUR, 1, -math.inf)],
    "sales": [(("user_id", "item_id"), HOUR, 1, -math.inf), (("ip",), 1200, 3, 0)],
    "best": [(("user_id",), HOUR, 2, -math.inf)],
}


def rounds(seed, count):
    """For each, the time at its end and what arrived: some late, some early, some sent again."""
    rng = random.Random(seed)
    sent = []
    used = set()
    for number in range(count):
        end = NOON + number * 3000
        arrived = rng.sample(sent, min(len(sent), 5))
        while len(arrived) < 70:
            if (ts := end + 300 - rng.randrange(rng.choice([3300, 3300, 4 * HOUR]))) not in used:
                used.add(ts)
                arrived.append(
                    {
                        "event_id": f"e{len(used)}",
                        "item_id": rng.choice("aabbcdefg"),
                        "user_id": rng.choice([None, *"uvwxyz"]),
                        "ip": rng.choice([None, "1", "1", "2"]),
                        "shelf": rng.choice([None, None, "top"]),
                        "amount": rng.choice([None, *range(-4, 20)]),
                        "ts": ts,
                    }
                )
        sent += arrived
        yield end, arrived


def boards(settled, as_of, ticks=(), *, charts=_LIMITS, voided=(), shelves=None, hidden=()):
    """Limits take the `settled` events by date, and then those of each tick."""
    events = {}
    for event in (e for batch in (settled, *ticks) for e in sorted(batch, key=lambda e: e["ts"])):
        if event["amount"] is not None and {event["event_id"], event["user_id"]}.isdisjoint(voided):
            events.setdefault(event["event_id"], event)
    values = defaultdict(lambda: defaultdict(list))
    seen = Counter()
    for chart, event in product(charts, events.values()):
        counts = True
        for number, (per, every, most, above) in enumerate(_LIMITS[chart]):
            group = (chart, number, event["ts"] // every, *(event[name] for name in per))
            if None not in group and event["amount"] > above:
                seen[group] += 1
                counts &= seen[group] <= most
        shelf = event["shelf"] or (shelves or {}).get(event["item_id"], "all")
        starts = {"all": -math.inf, "ring": math.ceil(as_of / 1200) * 1200 - 2 * HOUR}
        for window, segment in product(starts, {(shelf,), ("all",)} if chart == "sales" else [()]):
            if counts and starts[window] <= event["ts"] < as_of and event["item_id"] not in hidden:
                values[chart, window, *segment][event["item_id"]].append(event["amount"])
    ranked = {}
    for key, items in values.items():
        scores = [(item, score) for item, own in items.items() if (score := _score(key[0], own)) is not None]
        if scores:
            ranked[key] = sorted(scores, key=lambda entry: (-entry[1], entry[0]))[:4]
    return ranked


def _score(chart, values):
    if chart == "stars":
        mean = (Decimal(sum(values)) / len(values)).quantize(Decimal("1e-6"), ROUND_HALF_UP)
        return mean if len(values) >= 3 else None
    return max(values) if chart == "best" else sum(values) if sum(values) > 0 else None
