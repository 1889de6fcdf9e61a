"""Defines the clients that write, through the HTTP service, so that events meet the same checks."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import date, datetime
from decimal import Decimal
from importlib import import_module
from importlib.util import find_spec
from numbers import Integral
from typing import Any, NamedTuple, Self
from urllib.parse import quote, urlsplit
from uuid import UUID

from hitparade.client.results import BatchReceipt, Counter, PlayerRank, Receipt, RefusedEvent
from hitparade.core.clock import SECOND, to_datetime
from hitparade.core.environment import secret
from hitparade.core.errors import InputError, ParameterError, UnavailableError

_LONGEST_WAIT_S = 60  # `service.longest_wait` is never more.


class _Call(NamedTuple):
    path: str
    body: object
    query: Mapping[str, str] = {}


class _BaseWriter(ABC):
    def __init__(self, url: str, token: str | None = None, *, timeout: float = 10) -> None:
        if not find_spec("httpx"):
            raise InputError("To write, install hitparade-client with its `write` extra.")
        if urlsplit(url).scheme not in ("http", "https"):
            raise InputError("A writer takes the address of the HTTP service, such as http://127.0.0.1:8000")
        token = (secret("HITPARADE_WRITE_TOKEN") if token is None else token).strip()
        headers = {"content-type": "application/json"} | (
            {"authorization": f"Bearer {token}"} if token else {}
        )
        self._httpx: Any = import_module("httpx")
        self._timeout = timeout
        self._http = self._kind()(base_url=url, headers=headers, trust_env=False)

    @abstractmethod
    def _kind(self) -> Callable[..., Any]: ...

    def _request(self, call: _Call) -> Any:
        timeout = self._timeout + _LONGEST_WAIT_S * ("wait" in call.query)
        content = json.dumps(call.body, default=_as_text)
        return self._http.post(call.path, params=call.query, content=content, timeout=timeout)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except self._httpx.RequestError as error:
            raise UnavailableError(
                f"The service did not answer ({type(error).__name__}). The write may still have arrived."
            ) from None


class Writer(_BaseWriter):
    """Sends events, scores and changes of counters. It may be shared by threads.

    `url` is the service's address. `token` is the write token, by default HITPARADE_WRITE_TOKEN.
    """

    def send(self, event: Mapping[str, object]) -> Receipt:
        return _receipt(self._post(_Call("v1/events", dict(event))))

    def send_all(self, events: Iterable[Mapping[str, object]]) -> BatchReceipt:
        """Sends up to 10,000 events. It raises only if all of them are refused."""
        return _batch_receipt(self._post(_Call("v1/events:batch", list(map(dict, events)))))

    def score(
        self,
        chart: str,
        player: str,
        score: int | Decimal | float,
        /,
        *,
        wait: bool = False,
        board: Mapping[str, object] | None = None,
        **fields: object,
    ) -> Receipt:
        """With `wait`, the receipt has the player's rank. `board` may give its window and dimensions."""
        return _receipt(self._post(_scoring(chart, player, score, wait, board, fields)))

    def increment(
        self, counter_id: str, count: int = 1, /, *, wait: bool = False, **fields: object
    ) -> Receipt:
        """With `wait`, the receipt has the counter."""
        return _receipt(self._post(_changing(counter_id, "increment", count, wait, fields)))

    def decrement(
        self, counter_id: str, count: int = 1, /, *, wait: bool = False, **fields: object
    ) -> Receipt:
        return _receipt(self._post(_changing(counter_id, "decrement", count, wait, fields)))

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _kind(self) -> Any:
        return self._httpx.Client

    def _post(self, call: _Call) -> Any:
        with self._explained():
            return _answer(self._request(call))


class AsyncWriter(_BaseWriter):
    """Does what `Writer` does, for the tasks of one event loop."""

    async def send(self, event: Mapping[str, object]) -> Receipt:
        return _receipt(await self._post(_Call("v1/events", dict(event))))

    async def send_all(self, events: Iterable[Mapping[str, object]]) -> BatchReceipt:
        return _batch_receipt(await self._post(_Call("v1/events:batch", list(map(dict, events)))))

    async def score(
        self,
        chart: str,
        player: str,
        score: int | Decimal | float,
        /,
        *,
        wait: bool = False,
        board: Mapping[str, object] | None = None,
        **fields: object,
    ) -> Receipt:
        return _receipt(await self._post(_scoring(chart, player, score, wait, board, fields)))

    async def increment(
        self, counter_id: str, count: int = 1, /, *, wait: bool = False, **fields: object
    ) -> Receipt:
        return _receipt(await self._post(_changing(counter_id, "increment", count, wait, fields)))

    async def decrement(
        self, counter_id: str, count: int = 1, /, *, wait: bool = False, **fields: object
    ) -> Receipt:
        return _receipt(await self._post(_changing(counter_id, "decrement", count, wait, fields)))

    async def close(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def _kind(self) -> Any:
        return self._httpx.AsyncClient

    async def _post(self, call: _Call) -> Any:
        with self._explained():
            return _answer(await self._request(call))


def _scoring(
    chart: str,
    player: str,
    score: object,
    wait: bool,
    board: Mapping[str, object] | None,
    fields: Mapping[str, object],
) -> _Call:
    query = {name: str(value) for name, value in (board or {}).items()} | ({"wait": "true"} if wait else {})
    return _Call(
        f"v1/leaderboards/{_step(chart)}/scores", {**fields, "player": player, "score": score}, query
    )


def _changing(counter_id: str, verb: str, count: int, wait: bool, fields: Mapping[str, object]) -> _Call:
    query = {"wait": "true"} if wait else {}
    return _Call(f"v1/counters/{_step(counter_id)}/{verb}", {**fields, "count": count}, query)


def _step(text: str) -> str:
    """Dots are encoded too, or the id `..` would be a step up in the path."""
    return quote(str(text), safe="").replace(".", "%2E")


def _as_text(value: object) -> str:
    """A decimal goes as text, which keeps every digit."""
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Decimal | UUID | Integral):
        return f"{value:f}" if isinstance(value, Decimal) else str(value)
    raise InputError(f"an event cannot hold a {type(value).__name__}")


def _answer(response: Any) -> Any:
    if not response.headers.get("content-type", "").startswith("application/json"):
        raise UnavailableError(f"Something other than the service answered, with {response.status_code}.")
    body = response.json(parse_float=Decimal)
    if response.is_success:
        return body
    if response.is_server_error:
        raise UnavailableError(body.get("error"))
    raise ParameterError(body.get("error"), body.get("field"), body.get("valid"))


def _receipt(body: Mapping[str, Any]) -> Receipt:
    if "rank" in body:
        rank = PlayerRank(
            rank=body["rank"],
            exact=body["exact"],
            score=Decimal(body["score"]),
            total=body["total"],
            percentile=float(body["percentile"]),
            season=body["season"],
            as_of=_time(body["as_of"]),
            stale=body["stale"],
            attributes=body.get("attributes", {}),
        )
        return Receipt(body["event_id"], rank=rank)
    if body.get("value") is not None:
        counter = Counter(body["id"], body["value"], _time(body["as_of"]), body["stale"], body["source"])
        return Receipt(body["event_id"], counter=counter)
    return Receipt(body["event_id"], error=body.get("error"))


def _batch_receipt(body: Mapping[str, Any]) -> BatchReceipt:
    refused = [RefusedEvent(each["index"], each["field"], each["reason"]) for each in body["refused"]]
    return BatchReceipt(body["event_ids"], refused)


def _time(seconds: Decimal | int) -> datetime:
    return to_datetime(int(seconds * SECOND))
