"""Final boards and shown attributes, from events to readers through the real jobs."""

import pytest

from hitparade.client import Client
from support.archive import answer
from support.finals import day, tenures
from support.service import serving
from support.site import iso, sale, wait_for
from support.traces import traces

PLAYS = """
fields: {amount: integer, artist: string, device: label}
people: [artist]
windows: {day: {calendar: day}}
charts:
  plays: {sum: amount, by: [user_id], show: [artist]}
  best: {max: amount, every_item: true, show: [device, artist, ts]}
"""


@pytest.mark.release
def test_runs_publish_finals_and_attributes_and_an_erasure_takes_people_out_of_both(site):
    site.define(PLAYS)
    plays = [
        (1, "gone.song", 9),
        (1, "a", 5),
        (1, "b", 1),
        (2, "b", 4),
        (2, "a", 3),
        (3, "a", 2),
        (3, "b", 1),
    ]
    events = [sale(n, item, amount, day(d, 1), user_id="ann") for n, (d, item, amount) in enumerate(plays)]
    site.load([*events, sale("theirs", "b", 1, day(1, 1), user_id="zoe.q")])
    site.run("catalog", "load", site.file("item_id,artist\na,zoe.q\nb,Bo\n"))
    site.hourly(day(1, 12))
    site.hourly(day(3, 12))
    assert tenures(site.top("plays", "day")["top"]) == {"a": ("up", 2, 1, 3), "b": ("down", 1, 1, 3)}
    with Client(site.name, site.home.redis_url) as client, serving(site) as http:
        final = client.top("plays", "day", period="previous")
        assert (final.period, final.top[1].attributes) == ("2025-01-02", {"artist": "zoe.q"})
        first, second = ({"artist": artist, "ts": day(3, 1)} for artist in ("zoe.q", "Bo"))
        assert [each.attributes for each in client.leaders("best", "day").top] == [first, second]
        assert http.get("/v1/leaderboards/best/rank?player=b").json()["attributes"] == second
        assert answer(site, "leaderboard", "best", "day")["top"][1]["attributes"] == second
        assert http.get("/v1/charts?chart=plays&window=day&period=previous&k=1").json()["next_cursor"]
        wait_for(lambda: site.redis.keys(f"{site.name}:pinned:*"), "the paged board's copy")
    assert {"redis finals", "redis pinned", "redis {attributes}"} <= traces(site, "zoe.q")

    site.run("erase", "--user", "zoe.q", "--as-of", iso(day(3, 13)))
    assert traces(site, "zoe.q") == set()
    assert "redis finals" in traces(site, "gone.song")
    site.run("erase", "--item", "gone.song", "--as-of", iso(day(3, 14)))
    assert traces(site, "gone.song") == set()
    assert tenures(site.top("plays", "day")["top"])["a"] == ("up", 2, 1, 3)
