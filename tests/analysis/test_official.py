"""`explain` and `backtest` on the wider chart model."""

import json
from decimal import Decimal

import pytest

from support import official
from support.site import iso


@pytest.mark.slow
def test_explain_gives_the_twins_rank_or_the_rule_and_backtest_its_changes(site):
    def explained(*words):
        return json.loads(
            site.run("explain", *words, "--as-of", iso(as_of), "--format", "json").out, parse_float=Decimal
        )

    charts = ("fans", "rated", "varied", "fresh")
    site.define(official.deployment(charts))
    site.run("catalog", "load", site.file(official.catalog_rows()))
    rounds = list(official.deliveries(1, rounds=3))
    site.load(delivered := [event for _, arrived in rounds for event in arrived])
    as_of = rounds[-1][0]
    boards = official.boards(delivered, as_of, charts)
    for chart in ("fans", "rated"):
        item, score = boards[chart, "day", "us"][1]
        found = explained(chart, "day", item, "country=us")
        assert (found["rank"], found["score"]) == (2, score)
    assert found["events"]["counted"]["count"] == found["terms"]["n"]
    assert explained("varied", "all", "t2")["absent_because"] == "at_most"
    assert explained("fresh", "all", "t0")["absent_because"] == "not_eligible"
    text = site.run("explain", "rated", "day", item, "country=us", "--as-of", iso(as_of)).out
    assert "over the events since 2024-11-03T04:00:00Z" in text

    other = site.file(f"name: {site.name}\n{official.deployment(charts, is_changing=True)}", "other.yaml")
    rows = site.run("backtest", other, "--as-of", iso(as_of), "--format", "csv").out.splitlines()
    changed = official.boards(delivered, as_of, charts, is_changing=True)

    def listed(boards, key):
        return {item: (rank, score) for rank, (item, score) in enumerate(boards.get(key, []))}

    pairs = [(listed(boards, key), listed(changed, key)) for key in {*boards, *changed}]
    assert len(rows) - 1 == sum(a.get(item) != b.get(item) for a, b in pairs for item in {*a, *b}) > 10
