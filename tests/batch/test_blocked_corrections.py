import pytest

from support.site import NOON, iso, sale

CAPPED = """
fields: {amount: integer}
windows: {all: {all_time: true}}
charts: {sales: {sum: amount, limits: [{per: [user_id], every: 1h}]}}
gates: {min_events: 2}
"""


@pytest.mark.release
def test_a_void_goes_through_a_blocked_gate_and_the_new_events_do_not(site):
    site.define(CAPPED)
    site.load([sale(1, "farm", 9, NOON - 90, user_id="u"), sale(2, "a", 2, user_id="u")])
    site.hourly(NOON)
    site.load([sale(3, "b", 5), sale(4, "b", "?")])
    site.run("rebuild", "--as-of", iso(NOON + 60))
    site.run("moderate", "void", "--event", "1", "--why", "a farm")

    status, _, error = site.attempt("batch", "hourly", "--as-of", iso(NOON + 120))
    assert (status, "blocked the run" in error, "corrections are applied" in error) == (1, True, True), error
    assert site.snapshot(NOON, "item_id", "score") == [("a", 2)]
    assert site.snapshot(NOON + 120, "item_id") == []
    assert site.scores() == {"a": 2, "b": 5}  # Live boards never wait for a gate.
    assert "a quality gate blocked" in site.attempt("status", "--check").err

    site.nightly(NOON + 120, "--only", "audit", "--force")
    assert site.snapshot(NOON + 120, "item_id", "score") == [("b", 5), ("a", 2)]
    assert site.reconciled("received", "drift_cause") == (2, None)


@pytest.mark.release
def test_a_load_stays_while_a_gate_blocks_its_replacement(site):
    site.define(CAPPED)
    file = site.file([sale(1, "a", 9), sale(2, "b", 2)], "day.jsonl")
    site.run("load", file)
    site.hourly(NOON)
    site.file([sale(1, "a", 1), sale(2, "b", "?")], "day.jsonl")

    status, _, error = site.attempt("load", "--replace", file, "--as-of", iso(NOON + 60))
    assert (status, "blocked the run" in error) == (1, True), error
    assert site.scores() == dict(site.snapshot(NOON, "item_id", "score")) == {"a": 9, "b": 2}
    site.run("batch", "hourly", "--force", "--as-of", iso(NOON + 60))
    assert site.scores() == {"a": 1}
