"""What the published boards make news of."""

from hitparade.core.clock import SECOND
from hitparade.lake.moderation import record_decision
from hitparade.serving.amendments import publish_amendments
from support.news import MUSIC, Looker, recorded


def watching(site, watch="each: country, top: 2", definition=MUSIC):
    site.define(f"{definition}news: {{watch: {{chart: tracks, {watch}}}}}")
    return Looker(site)


def test_a_change_is_told_once_it_has_held_and_a_first_sight_is_not(music):
    look = watching(music)
    assert look.at(0, us="abc", all="abc") == []
    assert look.at(5, us="cab", all="cab") == []
    assert music.redis.smembers(f"{music.name}:reads") == {f"{music.name}:board:{{tracks:all:us}}"}
    assert look.at(59, us="cab", all="cab") == []
    assert look.at(60, us="cab", all="cab") == ["item.left us b", "item.entered us c", "leader.changed us c"]
    board = {"deployment": music.name, "chart": "tracks", "window": "all", "dimensions": {"country": "us"}}
    assert [row["data"] for row in recorded(music)] == [
        board | {"period": None, "item_id": "b", "top": 2},
        board | {"period": None, "item_id": "c", "rank": 1, "score": "9", "top": 2},
        board | {"period": None, "item_id": "c", "rank": 1, "score": "9", "previous_item_id": "a"},
    ]
    written = music.lake.identity("news_state")
    assert look.at(500, us="cab") == Looker(music)() == []
    assert music.lake.identity("news_state") == written


def test_two_items_that_keep_swapping_make_no_news(music):
    look = watching(music, "each: country, top: 1")
    assert [news for n in range(20) for news in look.at(20 * n, us="ba" if n % 2 else "ab")] == []


def test_separate_jobs_tell_at_once_but_never_twice_within_the_settling_time(music):
    watching(music, "each: country, tell: leader").at(0, us="ab")
    assert Looker(music).at(3600, us="ba") == ["leader.changed us b"]
    assert Looker(music).at(3610, us="ab") == []
    assert Looker(music).at(3660, us="ab") == ["leader.changed us a"]


def test_a_lost_stale_or_older_board_is_no_news(music):
    look = watching(music)
    look.at(1000, us="ab")
    music.redis.delete(f"{music.name}:board:{{tracks:all:us}}")
    assert look() == []
    assert look.at(2000, us="cd", fresh_for=-SECOND) == []
    assert look.at(3000, us="ab") == []
    assert look.at(3010, us="cd") == []
    assert look.at(3020, us="ab") == []
    for second, items in ((500, "cd"), (1500, "ef"), (2500, "gh")):
        music.redis.delete(*music.redis.keys(f"{music.name}:*"))
        assert look() == look.at(second, us=items) == []
    assert look.at(4000, jp="") == ["item.left us a", "item.left us b"]


def test_a_new_board_is_news_but_a_new_definition_or_watch_is_not(music):
    look = watching(music, "each: country, tell: leader")
    look.at(0, us="ab")
    assert look.at(100, us="ab", jp="xy") == ["leader.changed jp x"]
    assert watching(music).at(200, us="ab", jp="xy") == []
    look = watching(music, definition=MUSIC.replace("top: 5", "top: 4"))
    assert look() == look.at(300, us="cd", de="ef", generation=2) == []
    assert look.at(400, us="dc", de="ef", generation=2) == ["leader.changed us d"]


def test_a_new_period_starts_from_an_empty_board_at_its_own_midnight(music):
    zoned = MUSIC + "timezones: {country: {jp: Asia/Tokyo}}\n"
    look = watching(music, "window: day, each: country, top: 2", zoned)
    look.at(0, window="day", us="ab", jp="ab")
    assert look.at(3 * 3600 + 1, window="day", us="ab", jp="") == []
    assert look.at(4 * 3600, window="day", us="ab", jp="a") == ["item.entered jp a", "leader.changed jp a"]
    data = recorded(music)[-1]["data"]
    assert (data["period"], data["previous_item_id"]) == ("2025-01-02", None)


def test_overlapping_watches_tell_once_and_a_hidden_item_never_enters(music):
    watches = "[{chart: tracks, each: country, tell: leader}, {chart: tracks, where: {country: us}, top: 1}]"
    music.define(f"{MUSIC}news: {{watch: {watches}}}")
    look = Looker(music)
    look.at(0, us="ab")
    record_decision(music.lake, "hide", "item_id", ["x"], "mod", "spam")
    publish_amendments(music.lake, music.home.redis_url)
    assert sorted(look.at(100, us="xba")) == ["item.entered us b", "item.left us a", "leader.changed us b"]
