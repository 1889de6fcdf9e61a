"""A small lake with two snapshots, built once by the real jobs for the many tests that only read it."""

import hashlib
import json
from contextlib import contextmanager
from decimal import Decimal

import pytest

from support import twin
from support.site import Site

_INTERPRETED = {"spark.sql.codegen.wholeStage": "false", "spark.sql.codegen.factoryMode": "NO_CODEGEN"}

ODD = 'it\'s "${odd}",\x1b[0m\\'
_ROUNDS = list(twin.deliveries(4, rounds=3))
# Spark cuts the times in a file's statistics to milliseconds.
TIMES = [_ROUNDS[1][0] + 0.00025, _ROUNDS[2][0]]
LAST = TIMES[-1]


def _buy(event_id, item, amount, age=60, **fields):
    event = {"event_id": event_id, "item_id": item, "type": "buy", "shop": "us", "shelf": "Q", "points": None}
    return event | {"amount": amount and Decimal(amount), "ts": LAST - age} | fields


# On a shelf of their own.
_PLANTED = [
    _buy("counts", ODD, "5", points=0),
    _buy("counts too", ODD, "2.5", 120),
    _buy("counts", ODD, "100", 30),
    _buy("viewed", ODD, "100", type="view"),
    _buy("free", ODD, None),
    _buy("abroad", ODD, "100", shop="de"),
    _buy("unshelved", ODD, "100", shelf=None),
    _buy("old", ODD, "100", 5 * twin.HOUR),
    _buy("on the dot", ODD, "100", 0),
    *(_buy(f"rush {number}", "rush", "3", 10 + number) for number in range(4)),
    _buy("whale", "whale", "900"),
    _buy("equal", "zeal", "7.5"),
    _buy("small", "small", "0.05"),
    _buy("refund", "refund", "-4"),
]
EVENTS = [*(event for _, arrived in _ROUNDS for event in arrived), *_PLANTED]
LATE = [_buy("late", ODD, "50")]


def build_archive(spark, home, folder):
    site = Site(f"archive-{folder.name}", folder, home, twin.DEPLOYMENT)
    with in_home(spark, home):
        site.load([*EVENTS, {"item_id": "undated"}])
        for as_of in TIMES:
            site.hourly(as_of)
        site.load(LATE)
    return site


@contextmanager
def in_home(spark, home):
    """What the `site` fixture sets up, for a fixture that outlives one test."""
    with pytest.MonkeyPatch.context() as patch:
        for variable in ("REDIS_URL", "KAFKA", "LAKE", "DEBUG"):
            patch.delenv(f"HITPARADE_{variable}", raising=False)
        patch.setenv("HITPARADE_HOME", str(home.folder))
        for name, value in _INTERPRETED.items():
            spark.conf.set(name, value)
        try:
            yield
        finally:
            for name in _INTERPRETED:
                spark.conf.unset(name)


def answer(site, *words):
    return json.loads(site.run(*words, "--format", "json").out, parse_float=Decimal)


def stored_state(site):
    """All that the deployment has in the lake and in Redis."""
    paths = site.home.tables(site.name).rglob("*")
    files = {path: path.is_file() and hashlib.sha256(path.read_bytes()).digest() for path in paths}
    redis = site.redis
    read = {"hash": redis.hgetall, "set": redis.smembers, "string": redis.get}
    return files, {key: read[redis.type(key)](key) for key in redis.keys(f"{site.name}:*")}
