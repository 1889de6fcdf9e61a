import pytest

from hitparade.client import Client
from hitparade.serving.leaderboards import builder
from support.site import NOON, sale

PLAYERS = """
fields: {amount: decimal, region: label}
gates: off
windows: {all: {all_time: true}}
charts:
  total: {sum: amount, by: [region], top: 3, every_item: {per_key: 20}}
"""


@pytest.mark.slow
def test_a_run_writes_only_the_changed_entries_or_says_why_it_cannot(site, monkeypatch):
    written = []

    def write_entries(entries, *arguments, write=builder.write_entries, **options):
        written.append(entries.count())
        return write(entries, *arguments, **options)

    def keys():
        return set(site.redis.keys(f"{site.name}:ladder:*"))

    def scores(region=None):
        with Client(site.name, site.home.redis_url) as client:
            return {
                each.item_id: each.score for each in client.leaders("total", "all", 200, region=region).top
            }

    site.define(PLAYERS)
    site.load([sale(n, f"p{n}", n, region="eu") for n in range(1, 31)])
    site.hourly(NOON)
    before = keys()
    monkeypatch.setattr(builder, "write_entries", write_entries)
    earlier_copy = sale(3, "other", 50, NOON - 120, region="eu")
    site.load([sale("more", "p1", 10, region="us"), sale("refund", "p2", -2, region="eu"), earlier_copy])
    assert "anew" not in site.hourly(NOON + 60).err
    unchanged = {f"p{n}": n for n in range(4, 31)}
    assert (scores(), scores("us")) == (unchanged | {"p1": 11, "other": 50}, {"p1": 10})
    assert (written, before < keys()) == ([8], True)  # Four players, each in a region and worldwide.

    site.load([sale(f"new{n}", f"new{n}", 1, region="us") for n in range(50)])
    site.hourly(NOON + 120)
    assert "anew, since one of their keys has grown too large" in site.hourly(NOON + 180).err
    assert (len(scores("us")), before & keys()) == (51, set())

    site.redis.delete(min(keys()))
    assert "anew, since Redis has only part of them" in site.hourly(NOON + 240).err
    assert len(scores()) == 79
