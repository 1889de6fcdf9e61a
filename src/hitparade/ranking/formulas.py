"""Scores the items of a `score` chart. Its terms are exact, and become doubles only for the formula."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column
from pyspark.sql import functions as F

from hitparade.config.chart import Chart, Formula
from hitparade.config.formulas import evaluate
from hitparade.ranking import limbs
from hitparade.ranking.columns import on_charts, switch
from hitparade.ranking.totals import Numbers
from hitparade.schemas.tables import SCORE, TERM_VALUES

_AGGREGATES = {"sum": F.sum, "max": F.max, "min": F.min}


def merged_terms(charts: Sequence[Chart]) -> Column:
    """Aggregates rows of these charts, grouped by `chart`, to one array of terms."""

    def merged(formula: Formula) -> Column:
        terms = (_AGGREGATES[t.measure](F.get(TERM_VALUES, n)) for n, t in enumerate(formula.terms))
        return F.array(*(term.cast(SCORE) for term in terms))

    return switch((on_charts([c.name]), merged(c.formula)) for c in charts if c.formula).alias(TERM_VALUES)


def term_limbs(formula: Formula, values: pa.ChunkedArray) -> list[list[Numbers]]:
    """Returns the limbs of each term, given a column of arrays of terms."""
    arrays = values.combine_chunks()
    return [limbs.of_decimals(pc.list_element(arrays, number)) for number in range(len(formula.terms))]


def formula_scores(formula: Formula, terms: Sequence[Numbers]) -> Numbers:
    """Returns the formula's value for each row of doubles. Only a finite one is a score."""
    named = {term.name: values for term, values in zip(formula.terms, terms, strict=True)}
    with np.errstate(all="ignore"):
        return np.broadcast_to(evaluate(formula.text, named, partial(getattr, np)), len(terms[0]))


def scores_of_terms(formula: Formula, values: pa.ChunkedArray) -> Numbers:
    return formula_scores(formula, list(map(limbs.nearest_doubles, term_limbs(formula, values))))
