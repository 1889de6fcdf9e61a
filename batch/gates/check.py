"""Describes the expectations of a gate as plain data, since Great Expectations takes seconds to import."""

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
    """This names a class of Great Expectations."""
    arguments: Mapping[str, Any]
    describe: Callable[[Any], str]
    """This puts the failure in words, from the observed value."""


@dataclass(frozen=True)
class Suite:
    name: str
    frame: DataFrame
    checks: list[Check]
