from contextlib import closing

import pytest

from hitparade.batch.live_error import compare
from hitparade.config.windows import AllTime, Decay, Window
from hitparade.core.clock import SECOND
from hitparade.serving.board import Entry
from hitparade.serving.sample import sample_live_boards
from hitparade.streaming.intake import Intake
from hitparade.streaming.live import LiveBoards
from support.site import NOON, SHOP, sale

LIVE = ("live_boards", "live_overlap", "live_rank_error", "live_score_error", "live_cause")


@pytest.mark.slow
def test_live_boards_are_compared_at_their_own_time_and_position(site, spark, monkeypatch):
    site.define(SHOP.replace("  hour: {rolling: 1h, step: 5m}\n", "") + "stream: {dedupe_events: 1}")
    intake = Intake(spark, site.lake, site.broker)

    def arrive(minutes, events):
        site.send(events)
        monkeypatch.setattr("hitparade.streaming.appender.now", lambda: (NOON + minutes * 60) * SECOND)
        intake.start(site.home.checkpoint(site.name), once=True, accept_gap=False)
        live.refresh((NOON + minutes * 60) * SECOND, site.home.redis_url)

    with closing(LiveBoards(spark, site.lake)) as live:
        arrive(0, [sale(1, "a", 3), sale(2, "b", 4)])
        site.load([sale(3, "c", 1)])  # the tick could not know of it
        assert "Compared 1 live board: exact" in site.hourly(NOON).err
        assert site.reconciled(*LIVE) == (1, 1, 0, 0, None)
        for minutes in (20, 40):
            arrive(minutes, [sale(f"m{minutes}", "c", "0.5")])
        arrive(41, [sale(1, "a", 3)])
        assert site.scores() == {"a": 6, "b": 4, "c": 2}
    site.hourly(NOON + 41 * 60)
    assert site.reconciled(*LIVE) == (1, 1, pytest.approx(2 / 3), 0.5, "duplicates")
    assert site.reconciled("live_as_of")[0].timestamp() == NOON + 41 * 60
    assert len(site.rows("reconciliations")) == 2


def test_a_live_board_that_is_wrong_for_no_known_reason_says_so(site):
    site.load([sale(1, "a", 3, shop="x"), sale(2, "b", 4), sale(2, "b", 4)])
    site.stream(NOON)
    site.redis.hset(f"{site.name}:board:{{sales:all:x}}", "top", '[[1,"z","3"]]')
    site.hourly(NOON)
    assert site.reconciled(*LIVE) == (4, pytest.approx(5 / 6), 0, 0, "unexplained")


def test_live_boards_are_not_compared_if_an_event_is_voided_during_the_run(site, monkeypatch):
    def void_and_sample(*arguments):
        site.run("moderate", "void", "--event", "1", "--why", "a test order")
        samples.append(sample_live_boards(*arguments))
        return samples[0]

    samples = []
    site.load([sale(1, "a", 3), sale(2, "b", 4)])
    site.stream(NOON)
    monkeypatch.setattr("hitparade.batch.hourly.sample_live_boards", void_and_sample)
    site.hourly(NOON)
    assert samples[0].boards
    assert site.reconciled("live_boards") == (None,)


def test_only_fading_scores_may_differ_in_their_last_digit():
    live = [Entry(1, "a", "1.000001")]
    exact = [Entry(1, "a", "1")]
    assert compare(live, exact, Window("w", Decay(SECOND, 0))).wrong_items == set()
    assert compare(live, exact, Window("w", AllTime())).wrong_items == {"a"}
