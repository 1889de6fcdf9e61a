"""The keys of local time, sets, formulas, rules and changing events."""

import math
from argparse import Namespace
from importlib.resources import files
from typing import get_args

import numpy as np
import pytest

from hitparade.cli.options.ranges import read_range
from hitparade.config.chart import Measure
from hitparade.config.loader import load_deployment, parse_deployment
from hitparade.config.spelling import SPELLING
from hitparade.core.clock import HOUR
from hitparade.core.errors import InputError
from hitparade.ranking.formulas import formula_scores

HEAD = """
name: radio
fields: {country: label, genres: labels, lead: string, released: time, stars: integer, refund_of: string}
windows: {day: {calendar: day}, all: {all_time: true}, hot: {decay: 1h}}
"""
ZONES = "timezones: {country: {JP: Asia/Tokyo, no: Europe/Oslo}}\n"
N = "terms: {n: {sum: 1}}"


def read(chart="sum: 1", more=""):
    windows = "" if "windows" in chart else ", windows: [day]"
    return parse_deployment(f"{HEAD}{more}\ncharts:\n  c: {{{chart}{windows}}}", "f.yaml")


@pytest.mark.parametrize(
    ("chart", "more", "message"),
    [
        (f"score: n + m, {N}", "", "unknown term 'm'"),
        (f"score: 'exp(n)', {N}", "", "unknown function 'exp'"),
        (f"score: 'pow(n)', {N}", "", "pow takes two arguments"),
        (f"score: n ** 2, {N}", "", "and not `n ** 2`"),
        (f"score: 'n.__class__', {N}", "", "and not `n.__class__`"),
        (f"score: 'n + #', {N}", "", "is no formula"),
        (f"score: '{'-' * 200}n', {N}", "", "100 operations deep"),
        ("score: n", "", "'terms' is missing"),
        (f"sum: 1, {N}", "", "terms belong to a formula"),
        (f"score: n, {N}, windows: [hot]", "", "only a sum chart can have"),
        ("distinct: user_id, windows: [hot]", "", "only a sum chart can have"),
        ("distinct: user_id, ties: earliest", "", "not to a distinct"),
        ("sum: 1, item: stars", "", "which 'stars' is not"),
        ("sum: 1, by: [released]", "", "is a time"),
        ("sum: 1, at_most: {entries: 2, per: genres}", "", "'genres' is a set"),
        ("sum: 1, at_most: {entries: 2, per: lead}, every_item: true", "", "it ranks every item"),
        ("sum: 1, eligible: stars > 1, sketch: true", "", "a sketch drops small items"),
        ("sum: 1, limits: [{per: [genres], every: day}]", "", "a limit goes by single values"),
        ("sum: 1, limits: [{per: [user_id], every: year}]", "", "expected day, week, month or a length"),
        ("sum: 1, show: [user_id]", "", "'user_id' is no catalog attribute"),
        ("sum: 1, by: [country], every_item: true", ZONES, "share their periods"),
        ("sum: 1", "timezones: {country: {jp: Asia/Tokio}}", "did you mean 'Asia/Tokyo'"),
        ("sum: 1", "timezones: {country: {all: UTC}}", "follow `timezone`"),
        ("sum: 1", "timezones: {genres: {pop: UTC}}", "which 'genres' is not"),
        ("sum: 1", "timezones: {country: {jp: UTC}, lead: {a: UTC}}", "the zones of one field"),
        ("sum: 1", "reverses: item_id", "declare a field"),
        ("sum: 1", "duplicates: latest\nretention: {events: 90d}", "the log must keep them all"),
        ("sum: 1", "reverses: refund_of\nretention: {events: 90d}", "the log must keep them all"),
    ],
)
def test_a_mistake_is_refused_with_its_place(chart, more, message):
    with pytest.raises(InputError, match=r"^f\.yaml:\d+:\d+: ") as refusal:
        read(chart, more)
    assert message in str(refusal.value)


def test_each_key_that_changes_boards_makes_another_definition():
    charts = ["sum: 1, item: lead", "sum: 1, ties: earliest", "distinct: user_id", "distinct: lead"]
    charts += [f"score: n, {N}", f"score: n + 1, {N}", "score: n, terms: {n: {max: 1}}"]
    charts += ["sum: 1, at_most: {entries: 2, per: lead}", "sum: 1, eligible: stars > 1"]
    charts += [f"sum: 1, limits: [{{per: [user_id], every: {every}}}]" for every in ("day", "24h", "week")]
    others = ["", ZONES, "duplicates: latest", "reverses: refund_of"]
    definitions = [*(read(chart).definition for chart in charts), *(read(more=x).definition for x in others)]
    assert len(set(definitions)) == len(definitions)
    assert read("sum: 1, show: [lead], item: item_id").definition == read().definition
    assert read(f"score: (n+1), {N}").definition == read(f"score: n + 1, {N}").definition


def test_a_value_has_its_own_zone_in_any_letter_case_and_the_rest_share_one():
    day = read("sum: 1, by: [country]", ZONES).windows["day"]
    zones = [day.local_to({"country": value}).kind.timezone for value in ("jp", "no", "de", "all")]
    assert zones == ["Asia/Tokyo", "Europe/Oslo", "UTC", "UTC"]


def test_a_formula_has_every_function_and_no_score_where_it_is_not_finite():
    text = "greatest(sqrt(n), 1.5, -n) + least(ln(n), 1) * log10(100) - pow(abs(-2), sign(n)) / (n - 1)"
    formula = read(f"score: '{text}', {N}").charts["c"].formula
    scores = formula_scores(formula, [np.array([2.0, 9.0, 1.0, -1.0])])
    assert scores[:2].tolist() == pytest.approx([1.5 + math.log(2) * 2 - 2, 3 + 2 - 2 / 8])
    assert not np.isfinite(scores[2:]).any()


def test_new_versions_trip_the_gate_on_duplicates_only_if_it_is_given_a_limit():
    settings = ["", "duplicates: latest", "duplicates: latest\ngates: {duplicates: {block: 0.9}}"]
    assert [read(more=each).gates.duplicates for each in settings] == [{"warn": 0.2}, {}, {"block": 0.9}]


def test_a_further_zone_needs_no_sealed_event_to_be_counted_again():
    chart = "sum: 1, by: [country], limits: [{per: [user_id], every: day}]"
    old, new = read(chart, ZONES), read(chart, ZONES.replace("no:", "se:"))
    assert SPELLING.counting(old.charts["c"]) == SPELLING.counting(new.charts["c"])
    assert old.definition != new.definition


def test_a_backfill_runs_at_each_zones_midnight():
    options = Namespace(first="2025-06-01", last="2025-06-02", every="day", as_of=None)
    times = read_range(options, read("sum: 1, by: [country]", ZONES))
    assert [(time - times[0]) // HOUR for time in times] == [0, 15, 22, 24]


def test_the_page_has_words_for_every_measure():
    script = (files("hitparade.service") / "page" / "board.js").read_text()
    assert [measure for measure in get_args(Measure) if f"  {measure}: " not in script] == []


def test_nothing_is_amiss_if_no_event_is_a_refund():
    shop = load_deployment("bestsellers")
    assert [shop.expects(name) for name in ("value", "refund_of")] == [True, False]
