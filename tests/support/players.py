"""Leaderboards as sorted lists, and a check of every kind of read against one."""

import random
from collections import defaultdict
from decimal import Decimal

from support.site import NOON

DAY = 86400
SEASON_TWO = NOON + DAY // 2

DEFINITION = """
fields: {points: integer, time: decimal, session_id: string, region: label}
columns: {item_id: player, points: score}
unique: [session_id, item_id]
gates: off
windows:
  season: {seasons: {opening: 2025-01-01}, every: 1d}
  all: {all_time: true}
charts:
  best: {max: points, ties: earliest, by: [region], top: 5, every_item: {per_key: 7, keep_past: 1d}}
  latest: {last: points, ties: earliest, windows: [season], top: 5, every_item: {per_key: 7, keep_past: 1d}}
  fastest: {min: time, windows: [all], top: 5, every_item: {per_key: 7, ranks: shared}}
  total: {sum: points, top: 5, every_item: {per_key: 7, ranks: shared, keep_past: 1d}}
"""
BOARDS = [
    *(("best", window, region) for window in ("season", "all") for region in ("all", "eu", "a:b {c}")),
    *(
        ("latest", "season", None),
        ("fastest", "all", None),
        ("total", "season", None),
        ("total", "all", None),
    ),
]

_PLAYERS = [*(f"p{n}" for n in range(30)), "É", "a b", "x:{y}", "50%", "~", "😀", "\uffee"]
_SCORES = [0, 0, 0, 0, 1, 9, 10, 11, 99, 100, -1, -10, 2**53, 2**53 + 1, 2**63 - 2, 2**63 - 1, -(2**63)]
_TIMES = ["0", "1", "1.5", "1.50", "1.05", "1.500001", "10", "-1", "-1.5", "-1.05", "0.000001", None]


def matches(rng, count, start, end, earlier=()):
    """Some repeat an `earlier` one, or are a copy of it with an earlier time and other values."""
    events = []
    for _ in range(count):
        event = {
            "player": rng.choice(_PLAYERS),
            "session_id": f"s{rng.getrandbits(40):012}",
            "ts": rng.randrange(start, end) // 60 * 60,
        }
        if earlier and rng.random() < 0.15:
            original = rng.choice(earlier)
            event = original | {"ts": original["ts"] + rng.choice([-1, 1]) * rng.randrange(1, 1000)}
        values = {"score": rng.choice(_SCORES), "time": rng.choice(_TIMES)}
        events.append(event | values | {"region": rng.choice(["eu", "eu", "a:b {c}", None])})
    return events


def sorted_list(events, chart, region, start, end):
    """[(rank, player, score)]"""
    first = {}
    own = defaultdict(list)
    for event in sorted(events, key=lambda e: e["ts"]):
        first.setdefault((event["session_id"], event["player"]), event)
    for e in first.values():
        value = e["time"] if chart == "fastest" else e["score"]
        if start <= e["ts"] < end and region in (None, "all", e["region"]) and value is not None:
            own[e["player"]].append((Decimal(value), e["ts"], e["session_id"]))
    rows = []
    for player, scores in own.items():
        score, set_at = {
            "best": lambda s: max(s, key=lambda x: (x[0], -x[1]))[:2],
            "latest": lambda s: max(s, key=lambda x: x[1:])[:2],
            "fastest": lambda s: (min(s)[0], 0),
            "total": lambda s: (sum(x[0] for x in s), 0),
        }[chart](scores)
        if chart != "total" or score > 0:
            rows.append((score if chart == "fastest" else -score, set_at, player.encode(), player, score))
    return ranked([row[-2:] for row in sorted(rows)], chart)


def ranked(entries, chart):
    scores = [score for _, score in entries]
    shares = chart in ("fastest", "total")
    return [(scores.index(s) + 1 if shares else n, p, s) for n, (p, s) in enumerate(entries, start=1)]


def rows(board):
    return [(each.rank, each.item_id, each.score) for each in board.top]


def assert_reads(client, events, as_of, hidden=(), season=None):
    """With `season`, a name and its start, only the boards of that one."""
    rng = random.Random(as_of)
    events = [e for e in events if e["player"] not in hidden]
    opened = season[1] if season else (as_of - 1) // DAY * DAY
    for chart, window, region in (b for b in BOARDS if b[1] == "season" or not season):
        start, end = (opened, min(opened + DAY, as_of)) if window == "season" else (0, as_of)
        expected = sorted_list(events, chart, region, start, end)
        board = (chart, window)
        segment = {"region": region, "season": season and season[0]}
        leaders = client.leaders(*board, 1000, **segment)
        assert (rows(leaders), leaders.total) == (expected, len(expected)), (board, segment)
        assert rows(client.leaders(*board, 3, **segment)) == expected[:3]
        if not season:
            top = client.top(*board, region=region).top
            assert [(each.item_id, each.score) for each in top] == [row[1:] for row in expected[:5]]
        for index, (rank, player, score) in enumerate(expected):
            found = client.rank(*board, player, **segment)
            assert (found.rank, found.score, found.total, found.exact) == (rank, score, len(expected), True)
            assert abs(found.percentile - 100 * (len(expected) - rank + 1) / len(expected)) < 1e-3
            w = rng.choice([0, 1, 2, 12, 50])
            assert (
                rows(client.around(*board, player, w, **segment))
                == expected[max(index - w, 0) : index + w + 1]
            )
        for player in set(_PLAYERS) - {row[1] for row in expected}:
            assert (client.rank(*board, player, **segment), client.around(*board, player, **segment)) == (
                None,
                None,
            )
        player, *friends = circle = rng.sample(_PLAYERS, 12)
        among = ranked([row[1:] for row in expected if row[1] in circle], chart)
        assert rows(client.friends(*board, player, [*friends, player, "nobody"], **segment)) == among
