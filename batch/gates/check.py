"""One expectation of a gate, as plain data: Great Expectations takes seconds to import."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from pyspark.sql import DataFrame

from hitparade.config.gates import Action


@dataclass(frozen=True)
class Check:
    gate: str
    action: Action
    expectation: str
    """The name of its class."""
    arguments: Mapping[str, Any]
    describe: Callable[[Any], str]
    """The failure in words, from the observed value."""


@dataclass(frozen=True)
class Suite:
    name: str
    frame: DataFrame
    checks: list[Check]
