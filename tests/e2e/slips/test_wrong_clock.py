"""A job on a machine whose clock is wrong."""

import time
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from redis import Redis

from hitparade.lake.head import noted_head
from support.site import SHOP, sale

DAY = 86_400


@pytest.fixture
def clock(monkeypatch):
    @contextmanager
    def off_by(seconds, *, redis_too=False):
        with monkeypatch.context() as patch:
            shifted = SimpleNamespace(time_ns=lambda: time.time_ns() + seconds * 10**9)
            patch.setattr("hitparade.core.clock.time", shifted)
            if redis_too:
                patch.setattr(Redis, "time", lambda _: (int(time.time()) + seconds, 0))
            yield

    return off_by


@pytest.mark.parametrize(("seconds", "words"), [(365 * DAY, "ahead of Redis's"), (-600, "behind Redis's")])
def test_a_job_refuses_a_clock_that_is_not_redis_s(site, clock, seconds, words):
    events = site.file([sale(1, "a", 1)])
    with clock(seconds):
        for command in (["batch", "hourly"], ["stream", "--once"], ["load", events], ["status", "--check"]):
            status, _, error = site.attempt(*command)
            assert (status, words in error) == (1, True), (command, error)
    assert not site.home.tables(site.name).exists()


@pytest.mark.slow
def test_rewind_mends_what_ran_while_every_clock_was_fast(site, clock):
    site.define(SHOP.replace("  all: {all_time: true}\n", ""))
    with clock(365 * DAY, redis_too=True):
        site.load([sale(1, "a", 3, int(time.time()) - 60)])
        site.run("batch", "hourly")
    for command in (["batch", "hourly"], ["stream", "--once"], ["status", "--check"]):
        status, _, error = site.attempt(*command)
        assert (status, "run `hitparade rewind`" in error) == (1, True), (command, error)

    assert "Took back 1 batch run" in site.run("rewind").err
    assert site.scores("hour") == {"a": 3}
    times = [row["as_of"].timestamp() for table in ("runs", "snapshots") for row in site.rows(table)]
    assert max(*times, noted_head(site.lake).last_arrival / 1e6) <= time.time()

    with clock(DAY, redis_too=True):
        site.run("stream", "--once")
    assert site.scores("hour") == {}
    assert "run `hitparade rewind`" in site.attempt("status", "--check").err
    assert "Took back 0 batch runs" in site.run("rewind").err
    assert site.scores("hour") == {"a": 3}
    site.run("status", "--check")


@pytest.mark.release
def test_a_nightly_run_with_every_clock_fast_seals_nothing_that_is_still_needed(site, clock):
    site.define(SHOP + "retention: {events: 30d, snapshots: 30d, quarantine: 30d}\ngates: off")
    site.load([sale(1, "a", 3, int(time.time()) - 60), sale(2, "b", "?")])
    site.run("batch", "hourly")
    snapshots = len(site.rows("snapshots"))
    with clock(365 * DAY, redis_too=True):
        site.run("batch", "nightly")
    assert (len(site.rows("events")), len(site.rows("quarantine")), site.rows("seals")) == (1, 1, [])
    assert sum(row["as_of"].timestamp() < time.time() for row in site.rows("snapshots")) == snapshots
