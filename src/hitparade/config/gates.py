"""Reads `gates`: what makes a batch run warn, and what stops it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

from hitparade.config.node import Node

Action: TypeAlias = Literal["warn", "block"]
Limits: TypeAlias = Mapping[Action, float]
"""The highest value that passes, for each action that is on."""

_ACTIONS: tuple[Action, ...] = ("warn", "block")
_RULES = {"schema": "block", "fields": "warn", "ranks": "block", "order": "block", "items": "block"}
# Only rejects block by default: the others cannot make a board wrong, and a real surge looks the same.
_THRESHOLDS = {
    "volume": ("5", "off"),
    "quarantined": ("0.01", "0.25"),
    "duplicates": ("0.2", "off"),
    "churn": ("0.5", "off"),
}


@dataclass(frozen=True)
class GateSettings:
    rules: Mapping[str, Action]
    """Those that are on."""
    thresholds: Mapping[str, Limits]
    min_runs: int
    """Until so many runs have passed, thresholds only warn."""
    min_events: int
    """Thresholds do not apply to a run that receives fewer."""


def read_gates(node: Node) -> GateSettings:
    if _is_off(node):
        return GateSettings({}, {}, 0, 0)
    section = node.section((*_RULES, *_THRESHOLDS, "min_runs", "min_events"))
    chosen = {
        name: section.get(name, default).choice("action", (*_ACTIONS, "off"))
        for name, default in _RULES.items()
    }
    return GateSettings(
        rules={name: action for name in _RULES for action in _ACTIONS if chosen[name] == action},
        thresholds={
            name: limits for name in _THRESHOLDS if (limits := _read_limits(name, section.get(name)))
        },
        min_runs=section.get("min_runs", "1").count(10**6, least=0),
        min_events=section.get("min_events", "1000").count(10**12, least=0),
    )


def _read_limits(gate: str, node: Node) -> Limits:
    if _is_off(node):
        return {}
    if node.is_single_value:
        node.refuse("expected off, or limits such as {warn: 0.1, block: 0.5}")
    section = node.section(_ACTIONS)
    given = {
        action: section.get(action, default)
        for action, default in zip(_ACTIONS, _THRESHOLDS[gate], strict=True)
    }
    return {action: _read_limit(gate, limit) for action, limit in given.items() if not _is_off(limit)}


def _read_limit(gate: str, node: Node) -> float:
    limit = node.number()
    if gate == "volume" and limit <= 1:
        node.refuse("expected a factor above 1: 5 passes from a fifth to five times the usual volume")
    if gate != "volume" and limit > 1:
        node.refuse(f"expected a share from 0 to 1, not '{node.text()}'")
    return limit


def _is_off(node: Node) -> bool:
    return node.is_single_value and node.text().lower() in ("off", "false", "no")
