"""Finals, their history and their movers, from the lake alone."""

from datetime import UTC, datetime
from decimal import Decimal

import pytest

from hitparade.lake.definitions import describe
from hitparade.lake.moderation import record_decision
from support.archive import answer
from support.finals import MUSIC, TOKYO, InProcess, day, put_catalog, store, tenures
from support.site import iso

SEASONS = MUSIC.replace(
    "day: {calendar: day}", "day: {seasons: {winter: 2025-01-01, thaw: 2025-01-03, spring: 2025-01-05}}"
)


@pytest.fixture
def music(offline):
    offline.define(MUSIC)
    store(offline, day(2), {"all": "abc", "jp": "xy"})
    store(offline, day(2, 24 + TOKYO), {"jp": "pq"}, zones=("Asia/Tokyo",))
    store(offline, day(3), {"all": "bad", "jp": "yx"})
    store(offline, day(3, 24 + TOKYO), {"jp": "qpx"}, zones=("Asia/Tokyo",))
    store(offline, day(4), {"all": "dceab"})
    store(offline, day(4, 6), {"all": "bfd"})
    return offline


def test_a_final_is_compared_with_the_finals_before_it_and_with_no_later_one(music):
    final = music.top("plays", "day", "period=previous")
    assert (final["period"], final["as_of"], final["is_final"]) == ("2025-01-03", day(4), True)
    assert tenures(final["top"]) == {
        "d": ("up", 3, 1, 2),
        "c": ("back", None, 2, 2),
        "e": ("new", None, 3, 1),
        "a": ("down", 2, 1, 3),
        "b": ("down", 1, 1, 3),
    }
    assert tenures(music.top("plays", "day", "--period", "2025-01-02")["top"])["a"] == ("down", 1, 1, 2)
    assert tenures(music.top("plays", "day", "--period", "2025-01-01")["top"])["b"] == ("new", None, 2, 1)
    assert tenures(music.top("plays", "day", "--at", iso(day(5)))["top"])["d"] == ("down", 1, 1, 3)
    assert music.run("top", "plays", "day", "period=previous", "-k", 2).out.splitlines()[1:5] == [
        "final board of 2025-01-03, as of 2025-01-04T00:00:00Z",
        "  rank  item_id  score  last  peak  periods",
        "     1  d           99     3     1        2",
        "     2  c           98  back     2        2",
    ]


def test_a_board_has_the_periods_of_its_own_zone(music):
    final = music.top("plays", "day", "country=jp", "period=previous")
    assert (final["period"], final["as_of"]) == ("2025-01-03", day(4, TOKYO))
    assert tenures(final["top"]) == {"q": ("up", 2, 1, 2), "p": ("down", 1, 1, 2), "x": ("new", None, 3, 1)}
    assert music.top("plays", "day", "country=jp", "--at", iso(day(4, TOKYO)))["is_final"]
    assert not music.top("plays", "day", "country=jp", "--at", iso(day(3)))["is_final"]
    (career,) = answer(music, "history", "p", "country=jp")
    assert [each["as_of"] for each in career["ranks"]] == [day(3, TOKYO), day(4, TOKYO)]
    with InProcess(music) as http:
        board = {"chart": "plays", "window": "day", "country": "jp"}
        assert http.get("/v1/history", **board, at=day(4, TOKYO)).json()["is_final"]
        assert not http.get("/v1/history", **board, at=day(3)).json()["is_final"]
        points = http.get("/v1/items/x/history", **board, finals="true").json()["points"]
        assert [(each["as_of"], each["rank"]) for each in points] == [
            (day(3, TOKYO), None),
            (day(4, TOKYO), 3),
        ]
        assert http.get("/v1/items/x/history", **board, finals="yes").status_code == 400


def test_hidden_items_close_up_erased_ones_leave_a_gap_and_a_killed_run_counts_for_nothing(music):
    store(music, day(3), {"all": "b_ad"})
    store(music, day(1), {"all": "e"}, is_recorded=False)
    record_decision(music.lake, "hide", "item_id", ["b"], "me", "spam")
    assert tenures(music.top("plays", "day", "period=previous")["top"]) == {
        "d": ("up", 3, 1, 2),
        "c": ("back", None, 2, 2),
        "e": ("new", None, 3, 1),
        "a": ("down", 2, 1, 3),
    }
    assert tenures(music.top("plays", "day", "period=2025-01-02")["top"])["a"] == ("down", 1, 1, 2)


def test_the_members_are_null_if_the_period_before_has_no_final_or_was_cut_too_short(music):
    store(music, day(7), {"all": "ab"})
    assert set(tenures(music.top("plays", "day", "period=previous")["top"]).values()) == {(None,) * 4}
    music.define(MUSIC + "batch: {snapshot_top: 2}")
    found = tenures(music.top("plays", "day", "period=2025-01-03")["top"])
    assert (found["c"][0], found["e"]) == ("back", (None,) * 4)


@pytest.mark.parametrize(
    ("window", "period", "message"),
    [
        ("day", "2025-01-04", "still open: the first batch run from 2025-01-05T00:00:00Z"),
        ("day", "2024-12-25", "no final board: `hitparade batch hourly --as-of 2024-12-26T00:00:00Z`"),
        ("day", "2999-01-01", "has not begun"),
        ("day", "9999-12-31", "unknown period"),
        (
            "day",
            "it's",
            "unknown period 'it's': give 'previous', or a period's name or first day, such as 2025",
        ),
        ("all", "previous", "all has no periods"),
    ],
)
def test_a_period_without_a_final_is_refused_with_the_reason(music, window, period, message):
    status, _, error = music.attempt("top", "plays", window, "--period", period)
    assert (status, message in error) == (2, True), error
    with InProcess(music) as http:
        refusal = http.get("/v1/charts", chart="plays", window=window, period=period)
    assert (refusal.status_code, refusal.json()["field"]) == (404 if window == "day" else 400, "period")
    assert message in refusal.json()["error"]


def test_a_season_goes_by_its_name_or_its_first_day(offline):
    offline.define(SEASONS)
    store(offline, day(2), {"all": "a"})
    assert "no period of day has a final" in offline.attempt("top", "plays", "day", "period=previous").err
    store(offline, day(3), {"all": "ab"})
    store(offline, day(5), {"all": "ba"})
    for asked in ("thaw", "2025-01-03", "previous"):
        final = offline.top("plays", "day", f"period={asked}")
        assert (final["period"], tenures(final["top"])["b"]) == ("thaw", ("up", 2, 1, 2))
    assert "it is the last, and has no end" in offline.attempt("top", "plays", "day", "period=spring").err
    assert "unknown period" in offline.attempt("top", "plays", "day", "period=2025-01-02").err


def test_history_can_show_finals_only(music):
    (career,) = answer(music, "history", "b", "--finals")
    assert (career["peak_rank"], career["periods_on_chart"]) == (1, 3)
    assert [(x["period"], x["rank"]) for x in career["ranks"]] == [
        ("2025-01-01", 2),
        ("2025-01-02", 1),
        ("2025-01-03", 5),
    ]
    lines = music.run("history", "c", "--finals").out.splitlines()
    assert lines[1] == "peak 2, first in 2025-01-03; on the chart in 2 of 3 periods"
    assert lines[4].split() == ["2025-01-02", "-", "out"]
    assert music.run("history", "c", "--finals", "--format", "csv").out.endswith("true,2025-01-03\n")
    assert "is in no final" in music.run("history", "f", "--finals").out
    assert music.attempt("history", "b", "--finals", "--window", "all").status == 2


def moves(found):
    return {kind: [(x["item_id"], x["change"]) for x in found[kind]] for kind in ("rises", "falls", "new")}


def test_movers_are_against_the_last_period_or_else_the_last_snapshot(music):
    found = answer(music, "movers", "plays", "day", "period=previous")
    assert moves(found) == {
        "rises": [("d", 2)],
        "falls": [("b", -4), ("a", -2)],
        "new": [("c", None), ("e", None)],
    }
    assert moves(answer(music, "movers", "plays", "day", "period=previous", "-k", 1))["falls"] == [("b", -4)]
    store(music, day(4, 7), {"all": "bfd"})
    found = answer(music, "movers", "plays", "day")
    assert (found["against"], found["compared_with"], found["period"]) == ("period", day(4), "2025-01-04")
    assert moves(found) == {"rises": [("b", 4)], "falls": [("d", -2)], "new": [("f", None)]}
    assert music.run("movers", "plays", "day").out.splitlines()[3].split() == ["+4", "1", "5", "b", "99"]
    assert "nothing to compare with" in music.attempt("movers", "plays", "day", "period=2025-01-01").err

    store(music, day(4, 8), {"all": ["a", "b"]}, window="all")
    store(music, day(4, 9), {"all": ["b", "=1+1"]}, window="all")
    assert answer(music, "movers", "plays", "all")["against"] == "snapshot"
    assert music.run("movers", "plays", "all", "--format", "csv").out.splitlines() == [
        "chart,window,country,movement,rank,previous_rank,change,item_id,score",
        "plays,all,all,up,1,2,1,b,99",
        "plays,all,all,new,2,,,'=1+1,98",
    ]


def test_an_older_final_has_names_and_attributes_of_their_own_types(music):
    shown = MUSIC.replace("top: 50", "top: 50, show: [artist, genres, released, price, explicit]")
    music.define(shown.replace("price:", "genres: labels, price:"))
    own = {
        "artist": "Zoë",
        "genres": ["pop", "r&b"],
        "price": Decimal("9007199254740993.50"),
        "explicit": False,
    }
    put_catalog(
        music, [{"item_id": "a", "name": "Alpha", "released": datetime(2025, 1, 2, tzinfo=UTC), **own}]
    )
    first, second, _ = music.top("plays", "day", "period=2025-01-01")["top"]
    assert (first["name"], first["attributes"]) == ("Alpha", own | {"released": day(2)})
    assert "attributes" not in second
    assert "Alpha  Zoë     pop, r&b" in music.run("top", "plays", "day", "period=2025-01-01").out


@pytest.mark.parametrize(
    ("earlier", "as_of"),
    [(MUSIC.replace("jp:", "kr:"), day(3, TOKYO)), (MUSIC.replace(": day", ": week"), day(6, TOKYO))],
)
def test_a_run_under_another_calendar_has_closed_none_of_todays_periods(offline, earlier, as_of):
    offline.define(earlier)
    describe(offline.lake)
    store(offline, as_of, {"jp": "ab"})
    offline.define(MUSIC)
    store(offline, day(2, TOKYO), {"jp": "cd"})
    final = offline.top("plays", "day", "country=jp", "period=previous")
    assert (final["period"], [entry["item_id"] for entry in final["top"]]) == ("2025-01-01", ["c", "d"])
