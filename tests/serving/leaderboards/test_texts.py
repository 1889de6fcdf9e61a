"""The spelling of entries, which is part of the Redis format."""

import random
from decimal import Decimal
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest

from hitparade.schemas.entries import score_of
from hitparade.serving.leaderboards.texts import entry_texts

LARGEST = "9" * 32 + ".999999"


def texts(measure, scores, set_at=None, hidden=(), ties="item"):
    chart = SimpleNamespace(measure=measure, is_summed=measure == "sum", ties=ties)
    # A slice, since its buffers then begin before its first row.
    column = pa.array([None, *(score and Decimal(score) for score in scores)], pa.decimal128(38, 6))[1:]
    is_hidden = np.isin(np.arange(len(scores)), hidden)
    return entry_texts(chart, column, set_at and np.array(set_at), is_hidden).to_pylist()


@pytest.mark.parametrize(
    ("measure", "score", "entry"),
    [
        ("sum", "120", "46879~ 120"),
        ("sum", "0.000001", "489999998~ 0.000001"),
        ("sum", "-2.50", "- -2.5"),
        ("sum", "0", None),
        ("sum", "18446744073709551616", "2981553255926290448383~ 18446744073709551616"),
        ("max", "0", "489~ 0"),
        ("max", "-10", "5210! -10"),
        ("max", f"-{LARGEST}", f"82{'9' * 38}! -{LARGEST}"),
        ("min", "0", "489~ 0"),
        ("min", "10.5", "52105! 10.5"),
        ("min", "-3", "486~ -3"),
        ("last", None, None),
    ],
)
def test_a_score_is_spelled_the_same_alone_and_beside_a_fraction(measure, score, entry):
    assert texts(measure, [score]) == texts(measure, [score, "0.5"])[:1] == [entry]


def test_the_time_follows_the_order_only_if_the_earliest_wins_a_tie():
    assert texts("max", ["7", "7"], [255, -1], ties="earliest") == [
        "482~1000000000000FF 7",
        "482~0FFFFFFFFFFFFFF 7",
    ]
    assert texts("max", ["7"], [255]) == ["482~ 7"]


def test_a_hidden_item_has_an_entry_only_if_it_has_a_score():
    assert texts("sum", ["1", "-1", "0", None, "1"], hidden=range(4)) == [
        *("- hidden", "- hidden", None, None),
        "488~ 1",
    ]
    assert texts("sum", []) == []


@pytest.mark.parametrize("measure", ["max", "min"])
def test_entries_sort_with_the_best_first(measure):
    rng = random.Random(1)
    scores = [f"{rng.randrange(-(10**n), 10**n)}e-{rng.randrange(7)}" for n in rng.choices(range(28), k=500)]
    best_first = sorted(map(Decimal, scores), reverse=measure == "max")
    assert list(map(score_of, sorted(texts(measure, scores)))) == best_first
