"""Finds the boards that a reader means by a chart, a window and some dimension values."""

import unicodedata
from collections.abc import Collection, Mapping
from typing import NamedTuple

from hitparade.config.model import ALL
from hitparade.config.segments import as_published
from hitparade.core.errors import ParameterError, UnknownNameError
from hitparade.schemas.events import LONGEST_KEY, SPACES
from hitparade.serving.keys import Keys
from hitparade.serving.manifest import ChartShape, Manifest


class Address(NamedTuple):
    """Names one board. `by` has its chart's dimensions, and `values` has the value of each."""

    key: str
    chart: str
    window: str
    by: tuple[str, ...]
    values: tuple[str, ...]

    @property
    def dimensions(self) -> dict[str, str]:
        return dict(zip(self.by, self.values, strict=True))


def address_of(keys: Keys, chart: str, window: str, dimensions: Mapping[str, str]) -> Address:
    """`dimensions` has all of the chart's, in their order and as they are published."""
    values = tuple(dimensions.values())
    return Address(keys.board(chart, window, values), chart, window, tuple(dimensions), values)


def read_id(text: str, name: str = "item_id") -> str:
    """Cleans an id as an event's is cleaned, and refuses one that is empty or too long."""
    cleaned = unicodedata.normalize("NFC", text.strip(SPACES))
    if not 0 < len(cleaned) <= LONGEST_KEY:
        raise ParameterError(f"{name} must have from 1 to {LONGEST_KEY:,} characters", name)
    return cleaned


def find_shape(manifest: Manifest, chart: str) -> ChartShape:
    if chart not in manifest.charts:
        raise UnknownNameError("chart", chart, manifest.charts)
    return manifest.charts[chart]


def find_address(
    keys: Keys, manifest: Manifest, chart: str, window: str, given: Mapping[str, str]
) -> Address:
    """A dimension that is left out is `all`."""
    shape = find_shape(manifest, chart)
    if window not in shape["windows"]:
        raise UnknownNameError("window", window, shape["windows"])
    _require_among(given, shape["by"])
    values = tuple(_value(name, given.get(name, ALL), manifest) for name in shape["by"])
    for name, value in zip(shape["by"], values, strict=True):
        if value == ALL and name not in shape["rollup"]:
            raise ParameterError(f"{chart} has no rollup over {name}: give a value for it", name)
    return Address(keys.board(chart, window, values), chart, window, tuple(shape["by"]), values)


def addresses_with(keys: Keys, manifest: Manifest, given: Mapping[str, str]) -> list[Address]:
    """Returns the boards for just these values, in every chart and window that has one."""
    _require_among(given, manifest.dimensions)
    named = {name: value for name, text in given.items() if (value := _value(name, text, manifest)) != ALL}
    return [
        find_address(keys, manifest, chart, window, named)
        for chart, shape in manifest.charts.items()
        if set(shape["by"]) - set(shape["rollup"]) <= named.keys() <= set(shape["by"])
        for window in shape["windows"]
    ]


def _require_among(given: Collection[str], valid: Collection[str]) -> None:
    for name in given:
        if name not in valid:
            raise UnknownNameError("dimension", name, valid, field=name)


def _value(name: str, text: str, manifest: Manifest) -> str:
    if len(text) > LONGEST_KEY:
        raise ParameterError(f"{name} is longer than {LONGEST_KEY:,} characters", name)
    try:
        return as_published(name, text, manifest.types.get(name, "string"))
    except ValueError as error:
        raise ParameterError(str(error), name) from None
