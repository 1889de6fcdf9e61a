"""Reads a query string strictly: a misspelt parameter would otherwise give the wrong board in silence."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from decimal import Decimal
from urllib.parse import parse_qsl

from starlette.requests import Request

from hitparade.config.model import Deployment
from hitparade.core.clock import SECOND, Instant, parse_instant, to_datetime
from hitparade.core.errors import ParameterError, UnknownNameError
from hitparade.schemas.events import LONGEST_KEY, SPACES
from hitparade.service.bodies import Schema
from hitparade.serving.addresses import Address, find_address, find_shape, read_id
from hitparade.serving.keys import Keys
from hitparade.serving.manifest import Manifest

DEFAULT_K = 100
PAGING: Mapping[str, Schema] = {
    "k": {"type": "integer", "minimum": 1, "default": DEFAULT_K, "description": "Entries on a page"},
    "cursor": {"type": "string", "description": "The `next_cursor` of the page before"},
}
FROM_RANK: Schema = {"type": "integer", "minimum": 1, "description": "The page begins at this place"}
SEARCH: Schema = {"type": "string", "description": "Only entries whose id or name holds this text"}
BOARD_REQUIRED = ("chart", "window")
TIME: Schema = {"type": "string", "description": "ISO 8601, or epoch seconds"}

_LONGEST_QUERY = 32_000
_LONGEST_LIST = 64_000  # the server takes no address past 65,535 bytes
_LARGEST_K = 10**9


def read_query(request: Request, valid: Collection[str] = ()) -> dict[str, str]:
    return read_repeated(request.scope["query_string"], valid)[0]


def read_repeated(
    query: bytes, valid: Collection[str], repeated: str | None = None
) -> tuple[dict[str, str], list[str]]:
    """Returns the parameters that come once, and the values of the one that may be `repeated`."""
    if len(query) > (longest := _LONGEST_LIST if repeated in valid else _LONGEST_QUERY):
        raise ParameterError(f"the query is longer than {longest:,} bytes")
    try:
        pairs = parse_qsl(query.decode(), keep_blank_values=True, errors="strict")
    except UnicodeDecodeError:
        raise ParameterError("the query is not UTF-8") from None
    given: dict[str, str] = {}
    for name, value in pairs:
        if name not in valid:
            raise UnknownNameError("parameter", name, valid, field=name)
        if name in given:
            raise ParameterError(f"{name} is given twice", name)
        if name != repeated:
            given[name] = value
    return given, [value for name, value in pairs if name == repeated]


def read_count(name: str, text: str | None, default: int) -> int:
    if text and not re.fullmatch(r"[0-9]{1,9}", text):
        raise ParameterError(f"{name} must be a whole number, zero or more", name)
    return int(text or default)


def read_k(text: str | None, default: int = DEFAULT_K, name: str = "k") -> int:
    if not text:
        return default
    if not (match := re.fullmatch(r"0*([1-9][0-9]*)", text)):
        raise ParameterError(f"{name} must be a whole number above zero", name)
    return min(int(match[1][:11]), _LARGEST_K)


def read_flag(name: str, text: str | None) -> bool:
    if (text or "false") not in ("true", "false"):
        raise ParameterError(f"{name} must be true or false", name)
    return text == "true"


def read_search(text: str | None) -> str:
    return read_id(text, "search") if text and text.strip(SPACES) else ""


def read_time(name: str, given: Mapping[str, str], deployment: Deployment) -> Instant | None:
    if not (text := given.get(name)):
        return None
    if re.fullmatch(r"(0|[0-9]{9,11})(\.[0-9]{1,9})?", text):
        return int(Decimal(text) * SECOND)
    with suppress(ValueError, OverflowError):
        # The + of an offset arrives as a space unless it was encoded.
        instant = parse_instant(re.sub(r"(?<=:\d\d) (?=\d\d:?\d\d$)", "+", text), deployment.zone)
        to_datetime(instant)
        return instant
    raise ParameterError(f"{name} must be a time such as 2025-06-10T12:00:00Z, or epoch seconds", name)


class BoardParameters:
    """Describes and reads the parameters that name a board of the deployment."""

    def __init__(self, deployment: Deployment) -> None:
        self.keys = Keys(deployment.name)
        self.manifest = Manifest.of(deployment)
        self.dimensions: dict[str, Schema] = {
            name: {"type": "string", "maxLength": LONGEST_KEY, "description": "Left out, it is `all`"}
            for name in deployment.dimensions
        }
        self.schemas: dict[str, Schema] = {
            "chart": {"type": "string", "enum": list(deployment.charts)},
            "window": {"type": "string", "enum": list(deployment.windows)},
            **self.dimensions,
        }

    def chart(self, given: Mapping[str, str]) -> str:
        chart = _required("chart", given, self.manifest.charts)
        find_shape(self.manifest, chart)
        return chart

    def take(self, given: dict[str, str], name: str, chart: str) -> str | None:
        """Takes a parameter out of the query, unless the chart has a dimension of that name."""
        return None if name in self.manifest.charts[chart]["by"] else given.pop(name, None) or None

    def address(self, given: Mapping[str, str]) -> Address:
        chart = self.chart(given)
        window = _required("window", given, self.manifest.charts[chart]["windows"])
        values = {name: given[name] for name in self.dimensions if given.get(name)}
        return find_address(self.keys, self.manifest, chart, window, values)


def _required(name: str, given: Mapping[str, str], valid: Collection[str]) -> str:
    if not given.get(name):
        raise ParameterError(f"give a {name}: {', '.join(valid)}", name, valid)
    return given[name]
