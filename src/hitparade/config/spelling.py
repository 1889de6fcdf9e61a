"""Spells the texts whose hashes are stored: of a definition, of how a chart counts, and of a window's kind.

They are part of the storage format. They look like Python, but follow no class, so renaming one changes
nothing. A new setting must add to a text only where it is used, or every stored hash would change.
"""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from hitparade.config.formulas import parsed
from hitparade.config.sql_text import evenly_spaced
from hitparade.config.windows import (
    AllTime,
    Calendar,
    Decay,
    Fading,
    RecurringSeasons,
    Rolling,
    Seasons,
    Span,
    Velocity,
    Window,
)

if TYPE_CHECKING:
    from hitparade.config.chart import Chart, Expression, Limit
    from hitparade.config.model import Deployment


def short_hash(text: str, digits: int = 16) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:digits]


def spell_span(span: Span) -> str:
    match span:
        case AllTime():
            return "AllTime()"
        case Rolling():
            return f"Rolling(length={span.length}, step={span.step})"
        case Calendar():
            starts = "" if span.starts == "monday" else f", starts={span.starts!r}"
            local = f", local={tuple(span.local)!r}" if span.local else ""
            return f"Calendar(unit={span.unit!r}, timezone={span.timezone!r}{starts}{local})"
        case RecurringSeasons():
            starts = _tuple(map(str, span.starts))
            return f"RecurringSeasons(starts={starts}, days={span.days}, timezone={span.timezone!r})"
        case Seasons():
            return f"Seasons(starts={_tuple(map(str, span.starts))})"


@dataclass(frozen=True)
class Spelling:
    is_of_first_release: bool = False
    """Release 0.1.0 took SQL as it was written, and measured a velocity's market in amounts."""

    def definition(self, deployment: "Deployment") -> str:
        """Returns a hash of all that decides which boards a given event log makes."""
        charts = sorted(deployment.charts.items())
        listed = _list(_tuple([repr(name), self._chart(chart)]) for name, chart in charts)
        conditions = (
            _tuple([repr(name), _tuple(own)]) for name, chart in charts if (own := self._conditions(chart))
        )
        overrides = map(repr, sorted(deployment.catalog_overrides))
        latest = ["duplicates=latest"] * (deployment.duplicates == "latest")
        return short_hash(_tuple([repr(deployment.timezone), listed, *conditions, *overrides, *latest]))

    def counting(self, chart: "Chart") -> str:
        """Returns a hash of all that decides what an event adds to which of the chart's keys."""
        measure = self._sql(chart.where), repr(chart.measure), self._sql(chart.value)
        dimensions = (_list(map(repr, sorted(names))) for names in (chart.by, chart.rollup))
        limits = (self._limit(_in_one_zone(limit)) for limit in chart.limits)
        timed = ["ties=earliest"] * chart.has_timed_sums
        lasting = ["all_time"] * bool(chart.distinct and chart.has_all_time)
        more = [*self._keys_and_terms(chart), *timed, *lasting]
        return short_hash(_tuple([*measure, *dimensions, *limits, *more]))

    def _chart(self, chart: "Chart") -> str:
        return (
            f"Chart(name={chart.name!r}, where={self._sql(chart.where)}, measure={chart.measure!r}, "
            f"value={self._sql(chart.value)}, windows={_tuple(map(self._window, chart.windows))}, "
            f"by={_tuple(map(repr, chart.by))}, rollup={_tuple(map(repr, chart.rollup))}, "
            f"top={chart.top}, ties={chart.ties!r})"
        )

    def _conditions(self, chart: "Chart") -> list[str]:
        fewest = [str(chart.min_events)] if chart.min_events > 1 else []
        listing = _settings(
            score=chart.formula and (parsed(chart.formula.text), [each.name for each in chart.formula.terms]),
            at_most=chart.at_most and tuple(chart.at_most),
            eligible=chart.eligible and self._sql(chart.eligible),
            show=chart.event_fields,
        )
        return [*map(self._limit, chart.limits), *fewest, *self._keys_and_terms(chart), *listing]

    def _keys_and_terms(self, chart: "Chart") -> list[str]:
        return _settings(
            item=chart.item,
            distinct=chart.distinct,
            terms=chart.formula and [(each.measure, self._sql(each.value)) for each in chart.formula.terms],
            reverses=chart.reverses,
            spread=sorted(chart.spread),
        )

    def _limit(self, limit: "Limit") -> str:
        per = _tuple(map(repr, limit.per))
        where = self._sql(limit.where)
        every = spell_span(limit.every) if isinstance(limit.every, Calendar) else limit.every
        return f"Limit(per={per}, every={every}, events={limit.events}, where={where})"

    def _window(self, window: Window) -> str:
        kind = self._fading(window.kind) if isinstance(window.kind, Fading) else spell_span(window.kind)
        return f"Window(name={window.name!r}, kind={kind}, top={window.top})"

    def _fading(self, kind: Decay | Velocity) -> str:
        if isinstance(kind, Decay):
            return f"Decay(half_life={kind.half_life}, min_score={kind.min_score})"
        market = "'events'" if kind.market and not self.is_of_first_release else str(kind.market)
        return (
            f"Velocity(fast={kind.fast}, slow={kind.slow}, floor={kind.floor}, market={market}, "
            f"min_score={kind.min_score}, min_events={kind.min_events})"
        )

    def _sql(self, expression: "Expression") -> str:
        sql = expression.sql if self.is_of_first_release else evenly_spaced(expression.spark_sql)
        return f"Expression(sql={sql!r})"


SPELLING = Spelling()
FIRST_SPELLING = Spelling(is_of_first_release=True)


def _in_one_zone(limit: "Limit") -> "Limit":
    """Sealed events stay as they were judged, so a country can still be given its zone."""
    return replace(limit, every=limit.every.local_to(None)) if isinstance(limit.every, Calendar) else limit


def _settings(**values: object) -> list[str]:
    return [f"{name}={value!r}" for name, value in values.items() if value]


def _tuple(parts: Iterable[str]) -> str:
    texts = list(parts)
    return f"({', '.join(texts)}{',' * (len(texts) == 1)})"


def _list(parts: Iterable[str]) -> str:
    return f"[{', '.join(parts)}]"
