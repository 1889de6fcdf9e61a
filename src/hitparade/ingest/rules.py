"""Why the stream would quarantine an event: the reasons of `charts.clean`, in its words and its order."""

from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeAlias

from hitparade.clock import Instant
from hitparade.config.model import Deployment, Field
from hitparade.ingest.times import has_year_last, read_time
from hitparade.ingest.values import CHECKS
from hitparade.ingest.zones import read_zone
from hitparade.schemas.events import CLOCK_SKEW, LONGEST_KEY

_YEAR_ONE = -62_135_596_800_000_000


class Refused(NamedTuple):
    field: str | None
    """As the source names it."""
    reason: str
    status: int = 422


# A field's name, the check of its text, and what to say if that fails. A key has only a length to keep to.
_Rule: TypeAlias = tuple[str, Callable[[str], bool] | None, Refused]


class Rules:
    def __init__(self, deployment: Deployment) -> None:
        self._zone = read_zone(deployment.timezone) or deployment.zone
        self._date_order = deployment.date_order
        self._ts = deployment.fields["ts"]
        self._no_item = _refusal(deployment.fields["item_id"], "is missing")
        keys = {"event_id", "item_id", "user_id", *deployment.dimensions}
        fields = list(deployment.fields.values())
        time = fields.index(self._ts)
        self._before_time, self._after_time = _rules(fields[:time], keys), _rules(fields[time + 1 :], keys)

    def refusal(self, texts: Mapping[str, str], arrival: Instant) -> Refused | None:
        """A missing `ts` passes, since it will be stamped."""
        for name, _, refusal in self._before_time:  # only ids come before the time
            if text := texts.get(name):
                if len(text) > LONGEST_KEY:
                    return refusal
            elif name == "item_id":
                return self._no_item
        text = texts.get("ts")
        instant = read_time(text, self._zone, self._date_order) if text else arrival
        if instant is None:
            needs_order = text and not self._date_order and has_year_last(text)
            return _refusal(self._ts, "needs a date_order" if needs_order else "is not a time")
        for name, suits, refusal in self._after_time:
            if (text := texts.get(name)) and not (suits(text) if suits else len(text) <= LONGEST_KEY):
                return refusal
        if instant > arrival + CLOCK_SKEW:
            return Refused(self._ts.source, "dated more than 5 minutes after its arrival")
        return Refused(self._ts.source, "dated before the year 1") if instant < _YEAR_ONE else None


def _rules(fields: list[Field], keys: set[str]) -> list[_Rule]:
    rules: list[_Rule] = []
    for field in fields:
        if field.type in CHECKS:
            suits, expected = CHECKS[field.type]
            rules.append((field.name, suits, _refusal(field, f"is not {expected}")))
        elif field.name in keys:
            rules.append((field.name, None, _refusal(field, f"is longer than {LONGEST_KEY:,} characters")))
    return rules


def _refusal(field: Field, problem: str) -> Refused:
    return Refused(field.source, f"{field.source} {problem}")
