"""Stored homes with seals, limits, a catalog, moderation and a closed day."""

import os

import pytest

from support.homes import HOMES, restore_home, store_home
from support.site import NOON, Site, sale

DAY = 86_400
MIDNIGHT = NOON + DAY // 2
DEFINITION = """
fields: {shelf: label, amount: integer}
windows:
  all: {all_time: true}
  day: {calendar: day}
  rising: {velocity: {fast: 10m, slow: 24h}}
charts:
  sales:
    sum: amount*2
    where: shelf='top'
    limits: [{per: [user_id], every: 1h}]
retention: {events: 2d}
gates: off
"""


@pytest.mark.parametrize("archive", sorted(HOMES.glob("format-*-sealed.zip")), ids=lambda path: path.stem)
def test_a_sealed_home_keeps_its_totals_its_decisions_and_its_closed_day(site, archive):
    site, _ = restore_home(site, archive)
    top = site.top("sales", "all")["top"]
    assert [(each["name"], each["score"]) for each in top] == [("Bee", 14), ("Ant", 6)]
    assert "another definition" not in site.run("top", "sales", "all").err
    assert "hitparade rewind" not in (said := site.attempt("status", "--check").err)
    assert "--take-over" not in said

    site.run("catalog", "load", site.file("item_id,shelf\nb,low\n"))
    site.define(DEFINITION.replace("amount*2", "amount * 2"))
    late = [
        sale("late", "a", 1),
        sale("over", "a", 500, user_id="u"),
        sale("banned", "a", 900, user_id="farm"),
    ]
    site.load(late)
    site.nightly(MIDNIGHT + 7200)
    assert site.scores() == {"a": 8, "b": 6}
    assert site.snapshot(MIDNIGHT, "item_id", "score", window="day") == [("b", 8), ("a", 6)]
    assert site.reconciled("drift_cause") == (None,)


@pytest.mark.skipif("STORE_HOME" not in os.environ, reason="it makes a file for the test above")
def test_store_a_sealed_home(site):
    site = Site("sealed", site.folder, site.home, DEFINITION)
    old = NOON - 5 * DAY
    sealed = [sale(1, "a", 1, old, user_id="u"), sale(2, "a", 10, old + 1, user_id="u"), sale(3, "b", 3, old)]
    recent = [sale(4, "a", 2, NOON - 90, user_id="u"), sale(5, "b", 4), sale(6, "hidden", 100)]
    site.run("catalog", "load", site.file("item_id,name,shelf\na,Ant,top\nb,Bee,top\nhidden,Moth,top\n"))
    site.send([*sealed, *recent, sale(7, "a", 50, user_id="farm")])
    site.stream(NOON)
    site.run("moderate", "hide", "hidden", "--who", "admin", "--why", "a recall")
    site.run("moderate", "void", "--user", "farm", "--who", "admin", "--why", "a farm")
    site.nightly(NOON)
    site.hourly(MIDNIGHT + 3600)
    assert (site.scores(), len(site.rows("events"))) == ({"b": 14, "a": 6}, 4)
    store_home(site, f"{os.environ['STORE_HOME']}-sealed")
