"""The hashes in a lake never change. Those below were made by release 0.1.0."""

import pytest

from hitparade.config import windows
from hitparade.config.loader import parse_deployment
from hitparade.config.spelling import FIRST_SPELLING, evenly_spaced
from hitparade.lake.seals import counting
from hitparade.ranking.terms import deployment_terms

EVERYTHING = """name: all
timezone: Europe/Paris
fields: {shelf: label, stars: integer, price: decimal}
catalog: {overrides: [shelf]}
windows:
  all: {all_time: true}
  day: {calendar: day, top: 5}
  hour: {rolling: 1h, step: 5m}
  season: {seasons: {spring: 2025-03-01, summer: 2025-06-01}}
  month: {seasons: {1: 2025-01-01}, every: 4w}
  hot: {decay: 12h}
  rising: {velocity: {fast: 10m, slow: 24h, market: false}}
charts:
  sales: {sum: stars*price, by: [shelf], limits: [{per: [user_id], every: 1h, where: "type='sale'"}]}
  rated: {mean: stars, min_events: 3, windows: [all, day]}
  best: {max: stars, ties: earliest, windows: [season], every_item: true}
"""
COLUMNS = """039c1fd4b837 03a128e09601 0c7d9da54f27 19043e1dcb77 208241eb2d1b 25e0f6b046b8 266d674e8f35
38c60dc4c358 3ed537297edb 4227dd74b22c 47b0f038912e 4878f493b526 58b955cec1cd 7fa9cc7d7ca6 97a3f279b28b
b0079e09a6e5 b4529bd3e811 c0fe4df4bee9 e21ca3846dab e3117611dfa0 fb9cb064755f"""


def test_the_stored_hashes_follow_no_class(monkeypatch):
    for kind in (windows.AllTime, windows.Rolling, windows.Calendar, windows.Seasons, windows.Window):
        monkeypatch.setattr(kind, "__repr__", lambda _: "Renamed()")
    deployment = parse_deployment(EVERYTHING)
    assert deployment.is_known_as("a5b6b8175bf565ba")
    assert FIRST_SPELLING.counting(deployment.charts["sales"]) == "a4e7c5984326c113"
    assert counting(deployment.charts["rated"]) == "36a5afe1dcebbf79"
    assert [term.column for term in deployment_terms(deployment)] == [f"_term_{x}" for x in COLUMNS.split()]


def test_spaces_in_sql_change_no_hash():
    tight = parse_deployment(EVERYTHING)
    loose = parse_deployment(EVERYTHING.replace("stars*price", "stars  * price").replace("e='s", "e = 's"))
    assert tight.definition == loose.definition == "ef794afbdd36049f"
    assert counting(tight.charts["sales"]) == counting(loose.charts["sales"]) == "1a3dd04c9d52ed33"
    assert parse_deployment(EVERYTHING.replace("'sale'", "'sa le'")).definition != tight.definition


@pytest.mark.parametrize(
    ("written", "spaced"),
    [
        ("NOT(a)AND coalesce (b,false)", "NOT (a) AND coalesce(b, false)"),
        ("a- - 1e-3*x . y[ 0 ]", "a - -1e-3 * x.y[0]"),
        ("a>=1 -- why\n  OR b IN('x  --y',`p  q`) /* also */", "a >= 1 OR b IN ('x  --y', `p  q`)"),
        (r"a='it''s  \'  so'||r'\'||' '", r"a = 'it''s  \'  so' || r'\' || ' '"),
    ],
)
def test_only_the_spaces_between_tokens_are_evened(written, spaced):
    assert evenly_spaced(written) == evenly_spaced(spaced) == spaced


def test_the_description_is_the_same_definition_with_no_setting():
    text = EVERYTHING.replace("rated: {", "rated: &rated {") + "  again: {<<: *rated}\nspark: {key: secret}"
    deployment = parse_deployment(text)
    described = parse_deployment(deployment.description)
    assert (described.definition, described.fields) == (deployment.definition, deployment.fields)
    assert "secret" not in deployment.description
