"""Every release opens the homes in `homes/`, which earlier ones made.

When a format version rises, add them: `STORE_HOME=format-2 make test ARGS="-k store_a"`. Old ones stay.
"""

import os
from decimal import Decimal

import pytest
from deltalake import DeltaTable

from hitparade.client import Client
from hitparade.schemas.formats import CHECKPOINT_FORMAT, REDIS_FORMAT, TABLE_FORMAT
from support import twin
from support.homes import HOMES, restore_home, store_home
from support.site import Site, iso, parse_boards, sale
from support.topics import produce

CHARTS = ("sales", "peak", "latest")


@pytest.mark.parametrize("archive", sorted(HOMES.glob("format-?.zip")), ids=lambda path: path.stem)
def test_a_stored_home_opens_whole_and_takes_a_new_field_and_chart(site, archive):
    site, facts = restore_home(site, archive)
    (boundary, first), (tick, second), (end, third) = [
        (time, [e | {"amount": e["amount"] and Decimal(e["amount"])} for e in events])
        for time, events in facts["rounds"]
    ]

    # Until a job replaces them, velocities are as their release measured the market.
    stored = site.published()
    assert stored["sales", "trend", "all", "b/c"][0][1] == Decimal("8.394888")
    twin.assert_matches(stored, first + second, tick, CHARTS, but_window="trend")
    past = site.run("top", "sales", "all", "shelf=A", "--at", str(facts["seam"]), "--format", "csv").out
    key = ("sales", "all", "all", "A")
    assert parse_boards(past) == {key: twin.boards(first, boundary, CHARTS)[key]}
    with Client("stored", site.home.redis_url) as client:
        assert (
            client.rank("peak", "all", twin.boards(first + second, tick, CHARTS)["peak", "all"][1][0]).rank
            == 2
        )
    assert "not a JSON object" in site.run("quarantine").out
    site.run("moderate", "hide", "unsold", "--why", "a recall")
    assert all(why in site.run("moderate").out for why in ("by mistake", "a recall"))

    site.load(third)
    site.hourly(end)
    twin.assert_matches(site.published(), first + second + third, end, CHARTS)

    site.define(twin.deployment_of(*CHARTS, "share").replace("fields: {", "fields: {note: string, "))
    site.run("stream", "--once", "--accept-gap", "--as-of", facts["end"])  # this is another Kafka
    twin.assert_matches(site.published(), first + second + third, end, (*CHARTS, "share"))
    assert site.top("sales", "all", "shelf=A")["top"][0]["name"]


def test_each_format_version_has_a_stored_home():
    assert (HOMES / f"format-{max(TABLE_FORMAT, CHECKPOINT_FORMAT, REDIS_FORMAT)}.zip").exists()


def test_data_of_a_later_format_is_refused(site):
    site.load([sale(1, "a", 1)])
    site.redis.hset(f"{site.name}:manifest", "format", REDIS_FORMAT + 1)
    refusals = [site.attempt("export"), site.attempt("rebuild")]
    later = {"hitparade.format": str(TABLE_FORMAT + 1)}
    DeltaTable(site.lake.path("events")).alter.set_table_properties(later, raise_if_not_exists=False)
    for words in (
        ["rebuild"],
        ["batch", "hourly"],
        ["quarantine"],
        ["erase", "--user", "u"],
        ["status", "--check"],
    ):
        refusals.append(site.attempt(*words))
    for status, _, error in refusals:
        assert (status, "has format version 2, and this release reads up to 1" in error) == (1, True), error


@pytest.mark.skipif("STORE_HOME" not in os.environ, reason="it makes a file for the test above")
def test_store_a_home(site):
    site = Site("stored", site.folder, site.home, twin.deployment_of(*CHARTS))
    rounds = list(twin.deliveries(5, 3, 40))
    (boundary, first), (tick, second), (end, _) = rounds
    site.send(first)
    produce(site, b"unreadable")
    site.stream(boundary)
    names = "".join(f"{item},The {item}\n" for item in {event["item_id"] for event in first})
    site.run("catalog", "load", site.file(f"item_id,name\n{names}"))
    for action in ("hide", "restore"):
        site.run("moderate", action, "a", "--who", "admin", "--why", "by mistake")
    site.nightly(boundary)
    site.send(second)
    site.stream(tick)
    twin.assert_matches(site.published(), first + second, tick, CHARTS)

    store_home(site, os.environ["STORE_HOME"], boundary=iso(boundary), end=iso(end), rounds=rounds)
