"""The two tables stay small, forget erased people, and appear in a lake that lacks them."""

import shutil

import pytest

from hitparade.batch.erasure.history import purge_old_versions
from hitparade.batch.erasure.news import erase_news
from hitparade.batch.upkeep.news import expire_news
from hitparade.core.clock import DAY, now
from hitparade.lake.moderation import ERASE, read_moderation, record_erasure
from hitparade.lake.people import person_hashes
from hitparade.news import store
from hitparade.news.store import NewsStore
from support.news import MIDNIGHT, MUSIC, Looker, in_short, recorded, store_run
from support.site import NOON
from support.traces import traces

LEADERS = "news: {watch: {chart: tracks, each: country, tell: leader}}"
PERSON = "zoë.q"


def erase(site, field):
    lake = site.lake
    record_erasure(lake, ERASE, person_hashes(field, [PERSON], site.deployment), "admin")
    erase_news(lake, read_moderation(lake).erasing())
    purge_old_versions(lake, [])


def in_news_tables(site):
    return traces(site, PERSON) & {"news", "news_state"}


def ranking(item):
    return MUSIC.replace("sum: amount", f"sum: amount, item: {item}").replace(
        "amount: i", "fan: string, amount: i"
    )


@pytest.mark.parametrize(
    ("definition", "field"),
    [(MUSIC, "item_id"), (ranking("user_id"), "user_id"), (ranking("fan") + "people: [fan]\n", "user_id")],
    ids=["item", "user", "people"],
)
def test_an_erased_person_is_in_no_news_old_or_new(music, definition, field):
    music.define(definition + "news: {watch: {chart: tracks, window: day, each: country, top: 2}}")
    store_run(music, NOON)
    look = Looker(music)
    look.at(0, window="day", us="ab")
    look.at(100, window="day", us=[PERSON, "a"])
    look.at(200, window="day", us=["a", PERSON])
    store_run(music, MIDNIGHT, us=[PERSON, "a"])
    look()
    assert in_news_tables(music) == {"news", "news_state"}

    erase(music, field)
    assert list(map(in_short, recorded(music))) == [
        "item.left us b",
        "leader.changed us a",
        "period.closed us a",
    ]
    store_run(music, MIDNIGHT + 86400, us=[PERSON, "c"])
    assert look.at(300, window="day", us=[PERSON, "a"]) == ["period.closed us c"]
    assert in_news_tables(music) == set()


def test_an_erased_persons_own_board_goes_and_an_item_with_their_id_stays(music):
    music.define(MUSIC + "people: [country]\n" + LEADERS)
    look = Looker(music)
    look.at(0, us="a")
    look.at(100, us=[PERSON], **{PERSON: "b"})
    erase(music, "user_id")
    assert look.at(200, us=[PERSON], **{PERSON: "c"}) == []
    assert list(map(in_short, recorded(music))) == [f"leader.changed us {PERSON}"]
    assert [name for _, name in store.read_state(music.lake) if "zo" in name] == []


def test_only_old_news_that_was_delivered_expires_and_files_stay_few(music, monkeypatch):
    monkeypatch.setattr(store, "_MOST_FILES", 4)
    music.define(MUSIC + LEADERS)
    look = Looker(music)
    for number in range(11):
        look.at(100 * number, us="ba" if number % 2 else "ab")
    lake = music.lake
    assert max(len(lake.files(table)) for table in ("news", "news_state")) <= 4
    with (own := NewsStore(lake)).turn():
        own.record({("cursor", "topic"): 8})
    expire_news(lake, now() + 6 * DAY)
    assert len(recorded(music)) == 10
    expire_news(lake, now() + 8 * DAY)
    assert look.at(2000, us="ba") == ["leader.changed us b"]
    assert [row["number"] for row in recorded(music)] == [9, 10, 11]

    music.define(MUSIC)
    expire_news(music.lake, now())
    assert len(recorded(music)) == 3
    expire_news(music.lake, now() + 8 * DAY)
    assert music.rows("news") == music.rows("news_state") == []


def test_a_lake_from_before_news_gains_its_tables(music):
    folder = music.lake.folder
    for table in ("news", "news_state"):
        shutil.rmtree(folder / table)
    music.define(MUSIC + LEADERS)
    assert "news" not in music.run("status").out.partition("Problems")[2]
    look = Looker(music)
    assert look.at(0, us="ab") + look.at(100, us="ba") == ["leader.changed us b"]
