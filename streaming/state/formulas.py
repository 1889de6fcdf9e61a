"""Stores the terms of a `score` chart for each item in one period, and scores them as boards are ranked."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from hitparade.config.chart import Formula, FormulaTerm
from hitparade.ranking import limbs
from hitparade.ranking.changes import Changes
from hitparade.ranking.formulas import formula_scores
from hitparade.ranking.totals import HIGHEST, Numbers
from hitparade.schemas.tables import LIMBS
from hitparade.streaming.state.contenders import NO_SCORE
from hitparade.streaming.state.scores import IS_SET, ScoreStore


def term_columns(formula: Formula, amounts: Sequence[list[Numbers]]) -> dict[str, Numbers]:
    """Returns the columns of changes, given each term's limbs. A lowest value is kept negated."""
    columns: dict[str, Numbers] = {}
    for term, own in zip(formula.terms, amounts, strict=True):
        if term.measure == "sum":
            columns |= {f"{term.name} {limb}": x for limb, x in zip(LIMBS, own, strict=True) if x.any()}
        else:
            columns[f"{HIGHEST} {term.name}"] = _sign(term) * limbs.nearest_doubles(own)
    return columns


class FormulaStore(ScoreStore):
    def add(self, changes: Changes) -> None:
        rows = self._rows_for(changes)
        new = rows[~self.has_score(rows)]
        for name, values in changes.columns.items():
            if name.startswith(HIGHEST):
                self.columns.writable(name, np.float64)[new] = -np.inf
            self.columns.add(name, rows, values)
        self.columns.writable(IS_SET, bool)[rows] = True
        self._note_change(rows)

    def scores(self, rows: Numbers) -> pa.Array:
        return limbs.rounded(self._merits(rows))

    def _merits(self, rows: Numbers) -> Numbers:
        formula = self.chart.formula
        assert formula
        scores = formula_scores(formula, [self._term(term, rows) for term in formula.terms])
        return np.where(self.has_score(rows) & np.isfinite(scores), scores, NO_SCORE)

    def _term(self, term: FormulaTerm, rows: Numbers) -> Numbers:
        if term.measure == "sum":
            return limbs.nearest_doubles([self.columns.take(f"{term.name} {limb}", rows) for limb in LIMBS])
        return _sign(term) * self.columns.take(f"{HIGHEST} {term.name}", rows).astype(np.float64)

    def _exported(self, rows: Numbers) -> dict[str, Numbers]:
        return {name: self.columns.take(name, rows) for name in self.columns if name != IS_SET}


def _sign(term: FormulaTerm) -> int:
    return -1 if term.measure == "min" else 1
