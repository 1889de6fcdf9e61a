"""Defines `gates`, which says what makes a batch run warn, and what stops it."""
# ruff: noqa: RUF009

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Literal, TypeAlias

from pydantic import WithJsonSchema

from hitparade.config.document import YamlMapping, as_text
from hitparade.config.markers import Keyword, ReadAs, or_word
from hitparade.config.section import Reading, ReadSoFar, Section, default
from hitparade.config.values import OFF, Text, count, read_number

Action: TypeAlias = Literal["warn", "block"]
Limits: TypeAlias = Mapping[Action, float]
"""Holds the highest value that passes, for each action that is on."""

_RULES = ("schema", "fields", "ranks", "order", "items")
_THRESHOLDS = ("volume", "quarantined", "duplicates", "churn")
_OFF_SCHEMA = {"enum": [False, *OFF]}

_RuleAction: TypeAlias = Annotated[
    Literal["warn", "block", "off"],
    Keyword("action"),
    WithJsonSchema({"enum": ["warn", "block", "off", False]}),
]
_LimitOrOff: TypeAlias = Annotated[
    float | None, ReadAs(Text, lambda text: None if text.lower() in OFF else read_number(text))
]


@dataclass(frozen=True)
class ThresholdKeys(Section):
    warn: _LimitOrOff = None
    """Above this value the run warns, unless it is `off`."""
    block: _LimitOrOff = None
    """Above this value the run stops, unless it is `off`."""

    def settle(self, written: YamlMapping, earlier: ReadSoFar) -> dict[str, float | None]:
        return {action: limit for action, limit in vars(self).items() if action in written}


def _or_off(section: type[Section], meaning: dict[str, object], problem: str) -> ReadAs:
    def read(word: str) -> object:
        if word.lower() not in OFF:
            raise ValueError(problem)
        return meaning

    return or_word(section, read, _OFF_SCHEMA)


def _threshold(*, unless_latest: bool = False, **defaults: float) -> ReadAs:
    """Reads a gate's limits, of which each replaces only its own default."""

    def read(given: Mapping[str, float | None], info: Reading) -> dict[str, float]:
        # Under that rule, every change to an event is a duplicate of it.
        usual = {} if unless_latest and info.context["duplicates"] == "latest" else defaults
        return {action: limit for action, limit in {**usual, **given}.items() if limit is not None}

    off: dict[str, object] = {"warn": "off", "block": "off"}
    keys = _or_off(ThresholdKeys, off, "expected off, or limits such as {warn: 0.1, block: 0.5}")
    return ReadAs(Annotated[ThresholdKeys, keys], read)


@dataclass(frozen=True)
class GateSettings(Section):
    schema: _RuleAction = "block"
    """Checks the log's column types, and that each new event has an item and a time."""
    fields: _RuleAction = "warn"
    """Checks that some new event has each field that a chart uses."""
    ranks: _RuleAction = "block"
    """Checks that the ranks on every board run 1, 2, 3."""
    order: _RuleAction = "block"
    """Checks that the scores on every board are in order."""
    items: _RuleAction = "block"
    """Checks that no board lists an item twice."""
    # Only rejects block by default: the others cannot make a board wrong, and a real surge looks the same.
    volume: Annotated[Limits, _threshold(warn=5.0)] = default({})
    """Limits the factor by which the last hour's events differ from the median hour's. It warns at 5."""
    quarantined: Annotated[Limits, _threshold(warn=0.01, block=0.25)] = default({})
    """Limits the share of events that could not be read. It warns at 0.01, and blocks at 0.25."""
    duplicates: Annotated[Limits, _threshold(warn=0.2, unless_latest=True)] = default({})
    """Limits the share of duplicates. It warns at 0.2, except under `duplicates: latest`."""
    churn: Annotated[Limits, _threshold(warn=0.5)] = default({})
    """Limits the share of a board's first ten that have left them since the last run. It warns at 0.5."""
    min_runs: Annotated[int, count(10**6, least=0)] = 1
    """Until this many runs have passed, thresholds only warn."""
    min_events: Annotated[int, count(10**12, least=0)] = 1000
    """Thresholds and `fields` skip a run that receives fewer events than this."""

    @property
    def rules(self) -> Mapping[str, Action]:
        """Returns the action of each rule that is on."""
        return {name: getattr(self, name) for name in _RULES if getattr(self, name) != "off"}

    @property
    def thresholds(self) -> Mapping[str, Limits]:
        return {name: getattr(self, name) for name in _THRESHOLDS if getattr(self, name)}

    def settle(self, written: YamlMapping, earlier: ReadSoFar) -> "GateSettings":
        for gate, limits in self.thresholds.items():
            for action, limit in limits.items():
                if gate == "volume" and limit <= 1:
                    written[gate][action].refuse(
                        "expected a factor above 1: 5 passes from a fifth to five times the usual volume"
                    )
                if gate != "volume" and limit > 1:
                    value = written[gate][action]
                    value.refuse(f"expected a share from 0 to 1, not '{as_text(value)}'")
        return self


_ALL_OFF = {**dict.fromkeys((*_RULES, *_THRESHOLDS), "off"), "min_runs": 0, "min_events": 0}
GatesOrOff: TypeAlias = Annotated[
    GateSettings, _or_off(GateSettings, _ALL_OFF, "expected keys and values, such as {key: value}")
]
