"""The totals of one hot place, in files that an executor moves forward a tick at a time.

Every change is kept in pages that are sorted by hash and merged as they pile up, so a look-up costs
the same however many items the place has. An item's totals are the sum of its rows.

A tick ranks only the contenders: the items whose ceiling is above the cut on some board. Ceilings
do not rise without an event, so any other item stays below the cuts until a tick touches it and
looks it up. A board is therefore exact if its cut is zero, or if its last score is above the cut.

The busiest items are contenders too, since a velocity's market leaves them out. All counts fade alike,
so an untouched item cannot become one of them unless they lose an event.

A tick reads the files of the one before and adds its own, so Spark can run its task again.
"""

import json
import math
import uuid
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from hitparade.charts.listing import Hidden, is_shown, just_below, last_score
from hitparade.charts.market import busiest, market_terms
from hitparade.charts.score import ceilings, event_counts
from hitparade.charts.terms import FadedSum, Term, chart_terms, terms_of
from hitparade.charts.totals import Totals, add_up, distinct
from hitparade.clock import Instant
from hitparade.config.model import Chart
from hitparade.config.windows import Velocity

# A cut's share of the last score on its board. Lower keeps more contenders; higher rereads more pages.
_CUT = 0.7
_LABELS = ["item_id"]


@dataclass(frozen=True)
class Step:
    number: int
    as_of: Instant
    cleared_at: Mapping[Term, Instant]
    """What was written up to that time no longer counts towards the term, as when a new day begins."""
    hidden: Hidden = ()


@dataclass(frozen=True)
class _Page:
    name: str
    as_of: Instant
    rows: int


@dataclass(frozen=True)
class _Index:
    as_of: Instant
    contenders: _Page | None = None
    pages: list[_Page] = field(default_factory=list)
    cuts: dict[str, float] = field(default_factory=dict)
    """By window."""
    markets: dict[str, float] = field(default_factory=dict)


class Ledger:
    def __init__(self, folder: Path, chart: Chart, step: Step) -> None:
        self._folder, self._chart, self._step = folder, chart, step
        self._terms = {term.column: term for term in chart_terms(chart)}

    def advance(self, changes: Totals, *, is_new: bool) -> tuple[Totals, dict[str, float]]:
        """Adds the changes, which are added up already. Returns the contenders and the markets."""
        self._folder.mkdir(exist_ok=True)
        old = _Index(self._step.as_of) if is_new else self._read_index()
        before = self._totals_before(old, changes)
        after = add_up([before, changes]) if len(before) else changes
        carried = {name: total * self._factor(name, old.as_of) for name, total in old.markets.items()}
        markets = {name: carried.get(name, 0.0) + gain for name, gain in self._markets(changes).items()}
        # The items below a cut fade, or are cleared, just as it is.
        cuts = {
            window.name: old.cuts.get(window.name, 0.0) * self._factor(terms_of(window)[0].column, old.as_of)
            for window in self._chart.windows
        }
        pages = list(old.pages)
        if self._has_busiest_lost(before, changes) or (chosen := self._choose(after, cuts)) is None:
            changes, pages = add_up([*map(self._read, pages), changes]), []
            chosen, markets = self._choose(changes, {}), self._markets(changes)
            assert chosen
        contenders, cuts = chosen
        pages = self._with_page(pages, changes)
        new = _Index(self._step.as_of, self._write("contenders", contenders), pages, cuts, markets)
        self._replace(f"{self._step.number}.index", json.dumps(asdict(new)).encode())
        self._delete_all_but(old, new)
        return contenders, markets

    def _markets(self, totals: Totals) -> dict[str, float]:
        names = (name for window in self._chart.windows for name in market_terms(window))
        return {name: float(totals.term(name).sum()) for name in names}

    def _has_busiest_lost(self, before: Totals, changes: Totals) -> bool:
        """Whether one of the busiest items has lost an event, as it does when that proves a copy."""
        names = (name for window in self._chart.windows for name in market_terms(window))
        losers = [changes.hashes[changes.term(name) < 0] for name in names]
        if not any(map(len, losers)):
            return False
        leaders = before.hashes.take(busiest(before, self._chart.windows))
        return bool(np.isin(leaders, np.concatenate(losers)).any())

    def _totals_before(self, old: _Index, changes: Totals) -> Totals:
        """Of the contenders, and of the items that change."""
        if old.contenders is None:
            return changes.take(np.arange(0))
        contenders = self._read(old.contenders)
        unknown = distinct(changes.hashes)
        if len(contenders):
            nearest = contenders.hashes.take(np.searchsorted(contenders.hashes, unknown), mode="clip")
            unknown = unknown[nearest != unknown]
        found = (self._carried(self._open(page).with_hashes(unknown), page.as_of) for page in old.pages)
        return add_up([contenders, *found])

    def _choose(self, totals: Totals, cuts: Mapping[str, float]) -> tuple[Totals, dict[str, float]] | None:
        """The contenders and the raised cuts; None if refunds or expiry brought a board down to its cut."""
        is_contender, raised = np.zeros(len(totals), bool), {}
        # A hidden item stays a contender, ready to be restored, but fills no place on a board.
        shown = is_shown(totals, self._step.hidden)
        for window in self._chart.windows:
            if self._chart.measure == "mean":
                is_contender |= event_counts(totals, window) >= self._chart.min_events
                continue
            highest, cut = ceilings(totals, window), cuts.get(window.name, 0.0)
            # A velocity's last score swings too much for a cut to hold; `min_events` picks its contenders.
            if not isinstance(window.kind, Velocity):
                last = just_below(last_score(highest[shown], self._chart.length(window)))
                if cut and last <= cut:
                    return None
                cut = raised[window.name] = max(cut, last * _CUT)
            is_contender |= highest > cut
        is_contender[busiest(totals, self._chart.windows)] = True
        # Items that share a hash stay or go together, so that a hash tells whether to look one up.
        return totals.with_hashes(distinct(totals.hashes[is_contender])), raised

    def _with_page(self, pages: list[_Page], changes: Totals) -> list[_Page]:
        """Each page stays over twice as long as the next, so that they are few."""
        if not len(changes):
            return pages
        merged, rows = [changes], len(changes)
        while pages and pages[-1].rows <= 2 * rows:
            rows += pages[-1].rows
            merged.append(self._read(pages.pop()))
        return [*pages, self._write("page", add_up(merged) if merged[1:] else changes)]

    def _is_cleared(self, term: Term, written_at: Instant) -> bool:
        return written_at <= self._step.cleared_at.get(term, -math.inf)

    def _factor(self, name: str, written_at: Instant) -> float:
        term = self._terms[name]
        if isinstance(term, FadedSum):
            return term.fade(written_at, self._step.as_of)
        return int(not self._is_cleared(term, written_at))

    def _carried(self, totals: Totals, written_at: Instant) -> Totals:
        factors = {name: self._factor(name, written_at) for name in totals.terms}
        return replace(totals, terms={name: totals.terms[name] * by for name, by in factors.items() if by})

    def _open(self, page: _Page) -> Totals:
        """Maps the file, so that only what is used gets read."""
        with pa.memory_map(str(self._folder / page.name)) as file:
            return Totals.from_arrow(pa.ipc.open_stream(file).read_all(), _LABELS)

    def _read(self, page: _Page) -> Totals:
        return self._carried(self._open(page), page.as_of)

    def _write(self, kind: str, totals: Totals) -> _Page:
        table, content = totals.to_arrow().combine_chunks(), pa.BufferOutputStream()
        with pa.ipc.new_stream(content, table.schema) as writer:
            writer.write_table(table)
        page = _Page(f"{self._step.number}.{kind}", self._step.as_of, len(totals))
        self._replace(page.name, content.getvalue())
        return page

    def _replace(self, name: str, content: bytes) -> None:
        draft = self._folder / f"{self._step.number}.{uuid.uuid4().hex}"
        draft.write_bytes(content)
        draft.replace(self._folder / name)

    def _read_index(self) -> _Index:
        index = json.loads((self._folder / f"{self._step.number - 1}.index").read_text())
        pages = [_Page(**page) for page in index["pages"]]
        return _Index(**index | {"contenders": _Page(**index["contenders"]), "pages": pages})

    def _delete_all_but(self, *indexes: _Index) -> None:
        kept = {page.name for index in indexes for page in index.pages}
        for file in self._folder.iterdir():
            if int(file.stem) < self._step.number - 1 and file.name not in kept:
                file.unlink(missing_ok=True)
