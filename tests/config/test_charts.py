import pytest

from hitparade.config.loader import load_deployment, parse_deployment
from hitparade.core.errors import InputError
from hitparade.lake.seals import counting

HEAD = (
    "name: x\nfields: {n: integer}\nwindows: {all: {all_time: true}, up: {velocity: {fast: 1m, slow: 1h}}}\n"
)


def with_chart(chart, rest=""):
    return parse_deployment(f"{HEAD}charts: {{c: {{{chart}}}}}\n{rest}")


@pytest.mark.parametrize(
    ("chart", "rest", "message"),
    [
        ("sum: 1, limits: [{per: [usr_id], every: 1h}]", "", "did you mean 'user_id'"),
        ("sum: 1, limits: [{per: [], every: 1h}]", "", "list one field or more"),
        ("sum: 1, limits: [{per: [n]}]", "", "'every' is missing"),
        ("sum: 1, limits: [{per: [n], every: 1h, events: 0}]", "", "from 1 to"),
        ("sum: 1, min_events: 3", "", "applies to a mean"),
        ("mean: n", "", "only a sum chart can have"),
        ("mean: n, windows: [all], sketch: true", "", "cannot serve a mean"),
        ("max: n, windows: [all], sketch: true", "", "cannot serve a max"),
        ("sum: 1, sketch: true", "", "velocity window 'up'"),
        ("sum: 1, windows: [all], sketch: {error: 0}", "", "from 0.0000001 to 0.1"),
        ("sum: 1", "catalog: {overrides: [user_id]}", "unknown attribute"),
        ("sum: 1", "service: {popular: {chart: c}}", "exactly one dimension"),
        ("sum: 1, by: [n]", "service: {popular: {chart: c, permission: }}", "exactly one of url, callable"),
        (
            "sum: 1, by: [n]",
            "service: {private: no, popular: {chart: c, permission: {callable: 'a:b'}}}",
            "public",
        ),
    ],
)
def test_what_cannot_work_is_refused(chart, rest, message):
    with pytest.raises(InputError, match=message):
        with_chart(chart, rest)


def test_the_definition_covers_what_changes_exact_boards_and_no_more():
    plain = "sum: n, windows: [all]"
    changed = [
        *(with_chart(f"{plain}, limits: [{{per: [n], every: {every}}}]") for every in ("1h", "2h")),
        *(with_chart(f"mean: n, windows: [all], min_events: {n}") for n in (1, 2)),
        with_chart(plain, "catalog: {overrides: [n]}"),
    ]
    assert len({each.definition for each in [with_chart(plain), *changed]}) == 6
    assert with_chart(f"{plain}, sketch: true").definition == with_chart(plain).definition


def test_the_hashes_in_stored_lakes_still_match():
    appstore = load_deployment("appstore")
    assert appstore.is_known_as("e4e2c90a647123c4")
    # Its velocity's market is counted in events, so its boards are not those of release 0.1.0.
    assert appstore.definition == "4c9e20c2623d75e7"
    assert counting(appstore.charts["free"]) == "704b5cb3279c9315"
