"""Words an explanation as text for people, or as a record for programs."""

from dataclasses import asdict
from decimal import Decimal
from typing import Any

from hitparade.analysis.explain import Explanation
from hitparade.analysis.verdicts import Delivery, Group
from hitparade.config.chart import Chart
from hitparade.config.windows import Decay, Fading, Velocity, Window
from hitparade.core.clock import HOUR, format_instant
from hitparade.core.console import counted, printable
from hitparade.core.formatting import aligned, digits, exact_json, seconds, title
from hitparade.ranking.reasons import Reason
from hitparade.serving.board import Entry

_VELOCITY_TERMS = {
    "fast_sum": "D(fast), the sum decayed at the fast half-life",
    "slow_sum": "D(slow), the sum decayed at the slow half-life",
    "rate_now": "F, its hourly rate now",
    "usual_rate": "S, its usual hourly rate",
    "others_rate_now": "f, the hourly events of the rest: all but this item and the busiest others",
    "others_usual_rate": "s, the usual hourly events of the rest",
    "market": "m, how busy the rest of the board is",
    "floor": "C, the floor",
    "recent_events": "its events, decayed at the fast half-life",
}


def as_record(found: Explanation) -> dict[str, Any]:
    def neighbour(entry: Entry | None) -> dict[str, Any] | None:
        return entry and entry._asdict() | {"score": Decimal(entry.score), "gap": found.gap(entry)}

    def group(each: Group) -> dict[str, Any]:
        return {"count": each.count, "latest": [asdict(d) | {"ts": seconds(d.ts)} for d in each.latest]}

    board = found.board
    set_by = found.scoring.set_by
    return {
        "chart": board.chart,
        "window": board.window,
        "dimensions": board.dimensions,
        "item_id": found.item,
        "as_of": seconds(found.mark.as_of),
        "log_position": found.mark.position,
        "rank": found.entry and found.entry.rank,
        "score": found.scoring.score,
        "absent_because": found.absent_because,
        "entries": len(board.entries),
        "above": neighbour(found.above),
        "below": neighbour(found.below),
        "terms": found.scoring.terms,
        "set_by": set_by and {"event_id": set_by[0], "ts": seconds(set_by[1])},
        "sealed_before": found.sealed_before and seconds(found.sealed_before),
        "events": {each.verdict: group(each) for each in found.events},
    }


def as_text(found: Explanation, chart: Chart, window: Window) -> str:
    board = found.board
    lines = [
        title(board.chart, board.window, board.dimensions),
        f"as of {format_instant(found.mark.as_of)}, from the log up to position {found.mark.position}",
        "",
        _standing(found, chart, window),
        *(_gap(found, entry, chart) for entry in (found.above, found.below) if entry),
    ]
    if found.absent_because != "no_events":
        lines += ["", *_score(found, chart, window)]
    if found.sealed_before is not None:
        before = format_instant(found.sealed_before)
        lines += [
            "",
            f"Retention has removed the events before {before}. They count, but are not listed here.",
        ]
    for group in found.events:
        lines += ["", f"{counted(group.count, 'event')} {_verdict(group.verdict, found, chart, window)}"]
        lines += aligned([_delivery(delivery) for delivery in group.latest], "<<><<")
        if more := group.count - len(group.latest):
            lines.append(f"  and {more:,} earlier (-k shows them)")
    return "\n".join(map(printable, lines))


def _standing(found: Explanation, chart: Chart, window: Window) -> str:
    score = digits(found.scoring.score or Decimal(), ",")
    length = len(found.board.entries)
    kind = window.kind
    match found.absent_because:
        case None if found.entry:
            return f"{found.item} is number {found.entry.rank:,} of {length:,}, with a score of {score}."
        case "no_events":
            why = "none of its events counts here" if found.events else "the log has no event of it"
        case "min_score" if isinstance(kind, Fading):
            why = f"its score of {score} is below min_score, {kind.min_score:g}"
        case "min_events" if isinstance(kind, Velocity):
            recent = _number(found.scoring.terms["recent_events"])
            why = f"it scores {score}, but {recent} recent events are below min_events, {kind.min_events:g}"
        case "min_events":
            events = counted(int(found.scoring.terms["events"]), "event")
            why = f"it scores {score}, but has {events}, and min_events is {chart.min_events:,}"
        case "no_finite_score":
            why = "the formula has no finite value for it"
        case "not_eligible" if chart.eligible:
            why = f"it scores {score}, but its attributes do not meet `{_sql(chart.eligible.sql)}`"
        case "at_most" if chart.at_most:
            most, per = chart.at_most
            why = f"it scores {score}, but the board already lists {most:,} with the same {per}"
        case "hidden":
            why = "a moderator has hidden it, as `hitparade moderate` shows"
        case "not_above_zero":
            why = f"its score of {score} is not above zero"
        case _:
            why = f"it scores {score}, and the board ends at number {length:,}"
    return f"{found.item} is not on the board: {why}."


def _gap(found: Explanation, other: Entry, chart: Chart) -> str:
    side = "behind" if other == found.above else "ahead of"
    who = f"number {other.rank:,}, {other.item_id}"
    if gap := found.gap(other):
        return f"It is {digits(gap, ',')} {side} {who}, which has {digits(Decimal(other.score), ',')}."
    rule = (
        "the score that was reached first, then the lower id" if chart.ties == "earliest" else "the lower id"
    )
    return f"It is tied with and {side} {who}: a tie goes to {rule}."


def _score(found: Explanation, chart: Chart, window: Window) -> list[str]:
    value = f"`{_sql(chart.value.sql)}`"
    start = window.start(found.mark.as_of)
    since = "of all time" if start is None else f"since {format_instant(start)}"
    if chart.distinct:
        return [f"The score is the number of different values of {chart.distinct} {since}."]
    if chart.formula:
        parts = [
            (
                term.name,
                _number(found.scoring.terms[term.name]),
                f"the {term.measure} of `{_sql(term.value.sql)}`",
            )
            for term in chart.formula.terms
        ]
        return [
            f"The score is `{_sql(chart.formula.text)}`, over the events {since}:",
            *aligned(parts, "<><"),
        ]
    if found.scoring.set_by:
        event_id, ts = found.scoring.set_by
        return [
            f"The score is the {chart.measure} {value} {since}: event {event_id}, at {format_instant(ts)}."
        ]
    match window.kind:
        case Decay(half_life):
            return [
                f"The score is the sum of {value}, each halved for every {half_life / HOUR:g}h of its age."
            ]
        case Velocity():
            terms = [(_number(number), _VELOCITY_TERMS[name]) for name, number in found.scoring.terms.items()]
            return [f"The score is (F - m * S) / sqrt(m * S + C), over {value}:", *aligned(terms, "><")]
        case _:
            return [f"The score is the {chart.measure} of {value} {since}."]


def _verdict(verdict: str, found: Explanation, chart: Chart, window: Window) -> str:
    values = [f"`{_sql(each.sql)}`" for each in chart.values]
    value = " or ".join(values)
    where = f"`{_sql(chart.where.sql)}`"
    start = format_instant(window.start(found.mark.as_of) or 0)
    rule = found.duplicates
    reasons: dict[str, str] = {
        Reason.ARRIVED_LATER: "arrived after this board was made",
        Reason.DUPLICATE: "a duplicate of an earlier one"
        if rule == "earliest"
        else "replaced by a later version",
        Reason.DELETED: "a deletion",
        Reason.UNMATCHED: "it reverses an event that does not count on this chart",
        Reason.VOIDED: "voided by a moderator",
        Reason.HELD: "held for review",
        Reason.LIMIT: "over one of the chart's limits",
        Reason.FAILED_EXPRESSION: f"{value}{'' if where == '`true`' else f' or {where}'} fails",
        Reason.WHERE: f"{where} does not hold",
        Reason.NULL_VALUE: f"{' or '.join([chart.distinct] if chart.distinct else values)} is null",
        Reason.OTHER_SEGMENT: f"another {' or '.join(chart.by)}",
        Reason.BEFORE_WINDOW: f"before the window, which starts at {start}",
        Reason.AFTER_WINDOW: f"not before {format_instant(found.mark.as_of)}",
    }
    return f"left out: {reasons[verdict]}" if verdict in reasons else verdict


def _delivery(delivery: Delivery) -> tuple[str, ...]:
    fields = " ".join(f"{name}={exact_json(value)}" for name, value in delivery.fields.items())
    value = "" if delivery.value is None else digits(delivery.value, ",")
    return (
        format_instant(delivery.ts),
        delivery.event_id,
        value,
        fields,
        f"{delivery.source}:{delivery.offset}",
    )


def _number(number: float) -> str:
    return digits(Decimal(f"{number:.6f}"), ",")


def _sql(text: str) -> str:
    return " ".join(text.split())
