from hitparade.batch.job import Job
from hitparade.batch.rewind import _cut
from hitparade.core.clock import SECOND
from hitparade.lake.moderation import record_decision
from support.news import MIDNIGHT, MUSIC, Looker, recorded, store_run
from support.site import NOON

DAY = 86400
OVERLAPPING = """
news:
  watch:
    - {chart: tracks, window: day, each: country, top: 2, tell: closed}
    - {chart: tracks, window: day, where: {country: us}, top: 2, tell: closed}
"""


def started(site, definition=MUSIC):
    site.define(definition + OVERLAPPING)
    store_run(site, MIDNIGHT - DAY, us="old")
    store_run(site, NOON)
    look = Looker(site)
    assert look() == []
    return look


def test_a_closing_is_told_once_without_hidden_items(music):
    look = started(music)
    record_decision(music.lake, "hide", "item_id", ["x"], "mod", "spam")
    store_run(music, MIDNIGHT, us="axbc", jp="d", all="axbcd")
    assert look() == ["period.closed jp d", "period.closed us ab"]
    news = recorded(music)[-1]
    assert (news["as_of"].timestamp(), news["data"]["period"]) == (MIDNIGHT, "2025-01-01")
    assert news["data"]["entries"][1] == {"rank": 2, "item_id": "b", "score": "7"}

    store_run(music, MIDNIGHT, us="cba")
    store_run(music, MIDNIGHT - 2 * DAY, us="z")
    assert look() == Looker(music)() == []


def test_each_zone_closes_at_its_own_midnight(music):
    look = started(music, MUSIC + "timezones: {country: {jp: Asia/Tokyo}}\n")
    store_run(music, MIDNIGHT, zones=("UTC",), us="ab")
    assert look() == ["period.closed us ab"]
    store_run(music, MIDNIGHT - 9 * 3600, zones=("Asia/Tokyo",), jp="cd")
    assert look() == ["period.closed jp cd"]
    assert {row["data"]["period"] for row in recorded(music)} == {"2025-01-01"}


def test_closings_go_on_after_a_fast_clock_is_taken_back(music):
    look = started(music)
    store_run(music, MIDNIGHT + 30_000 * DAY, us="z")
    look()
    _cut(Job(None, music.lake, print), "runs", NOON * SECOND)
    store_run(music, MIDNIGHT, us="ab")
    assert look() == ["period.closed us ab"]


def test_a_day_that_closes_again_in_a_new_zone_keeps_its_id(music):
    look = started(music)
    store_run(music, MIDNIGHT, us="ab")
    look()
    music.define(MUSIC + "timezones: {country: {us: America/New_York}}\n" + OVERLAPPING)
    (look := Looker(music))()
    store_run(music, MIDNIGHT + 5 * 3600, zones=("America/New_York",), us="ba")
    look()
    assert len({row["id"] for row in recorded(music)}) == 1
