import random
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pyarrow as pa

from hitparade.config.windows import AllTime, Window
from hitparade.ranking.score import exact_means
from hitparade.ranking.terms import count_term, terms_of
from hitparade.ranking.totals import Totals

MILLION = 10**6
WINDOW = Window("all", AllTime())


def limbs_of(millionths):
    """Puts the sign on each limb, as the events' values have it."""
    sign = -1 if millionths < 0 else 1
    units, fraction = divmod(abs(millionths), MILLION)
    billions, units = divmod(units, 10**9)
    return sign * fraction, sign * units, sign * billions


def test_means_are_exact_at_every_size_and_halves_round_away_from_zero():
    rng = random.Random(1)
    sums = [0, 1, 3, (2**63 - 1) * MILLION, 10**15 - 1, 10**28 - 1, (2**63 - 2) * 10**15]
    sums += [rng.randrange(10**digits) for digits in range(1, 34) for _ in range(5)]
    counts = [1, 2, 3, 7, 1000, 2 * MILLION, 9 * 10**9 + 1, 9 * 10**15]
    cases = [(sign * total, count) for total in sums for sign in (1, -1) for count in counts]
    columns = zip(*((*limbs_of(total), count) for total, count in cases), strict=True)
    names = (term.column for term in (*terms_of(WINDOW), count_term(WINDOW)))
    terms = {name: np.array(column) for name, column in zip(names, columns, strict=True)}
    totals = Totals(pa.table({"item_id": ["a"] * len(cases)}), terms)

    def mean(total, count):
        size = int(Fraction(abs(total), count) + Fraction(1, 2))
        return Decimal(f"{-size if total < 0 else size}e-6")

    assert exact_means(totals, WINDOW).to_pylist() == [mean(*case) for case in cases]
