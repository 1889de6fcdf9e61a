"""A page of a board, rendered once for all who ask for it."""

from collections.abc import Awaitable, Callable, Hashable, Set
from contextlib import suppress
from typing import NamedTuple

from cachetools import LRUCache

from hitparade.client.memory import Fetched
from hitparade.config.model import Deployment
from hitparade.config.windows import Velocity
from hitparade.core.clock import epoch_seconds
from hitparade.service.cursors import Cursor, KeptVersions, Read
from hitparade.service.replies import Body, number
from hitparade.serving.addresses import Address
from hitparade.serving.board_version import Line


class PageQuery(NamedTuple):
    address: Address
    k: int
    cursor: str | None
    when: str = "now"
    """A cursor is of one board at one time."""


class Pager:
    def __init__(self, deployment: Deployment, pins: KeptVersions) -> None:
        self._deployment = deployment
        self._pins = pins
        # Twice its length leaves room for the compressed copy.
        self._bodies = LRUCache[Hashable, Body](
            deployment.service.memory // 4, lambda body: 2 * len(body.content) + 1000
        )

    async def page(
        self, query: PageQuery, read: Read, hidden: Callable[[], Awaitable[Set[str]]]
    ) -> tuple[Body, bool]:
        """Also returns whether it is stale."""
        address = query.address
        k = query.k
        offset = 0
        if query.cursor:
            cursor = Cursor.read(query.cursor, address.key + query.when)
            reading = await self._pins.resume(cursor, address, read)
            offset = cursor.offset
            if gone := await hidden():  # perhaps since the page before
                offset -= len(gone & set(reading.board_version.items()[:offset]))
                reading = reading._replace(board_version=reading.board_version.without(gone))
        else:
            reading = await read(address)
        board_version = reading.board_version
        is_stale = reading.is_stale
        stop = min(offset + k, board_version.total)
        expires = self._pins.expiry() if stop < board_version.total else 0
        name = (
            address.key,
            query.when,
            board_version.tag,
            offset,
            stop,
            is_stale,
            reading.is_recalled,
            expires,
        )
        if (body := self._bodies.get(name)) is None:
            following = Cursor.to(address.key + query.when, reading, stop, expires) if expires else None
            body = Body.of(self._members(address, reading, board_version.lines(offset, stop), following))
            if expires:
                self._pins.keep(address.key, board_version, expires)
            if board_version.total:  # made-up boards must not push out real ones
                with suppress(ValueError):
                    self._bodies[name] = body
        return body, is_stale

    def entry(self, rank: int, item: str, score: str, name: str | None) -> dict[str, object]:
        alias = self._deployment.fields["item_id"].source
        named = {"item_id": item, **({"name": name} if name else {}), alias: item}
        return {"rank": rank} | named | {"rank": rank, "score": number(score)}

    def entries(self, window: str, lines: list[Line]) -> list[dict[str, object]]:
        is_velocity = isinstance(self._deployment.windows[window].kind, Velocity)
        entries = []
        for rank, item, score, movement, previous, count, name in lines:
            entry = self.entry(rank, item, score, name) | {"movement": movement, "previous_rank": previous}
            if is_velocity:
                entry["count_24h"] = number(count)
            entries.append(entry)
        return entries

    def _members(
        self, address: Address, reading: Fetched, lines: list[Line], following: Cursor | None
    ) -> dict[str, object]:
        board_version = reading.board_version
        stamp = reading.board_version.stamp
        segment = {"chart": address.chart, "window": address.window, **address.dimensions}
        is_final = stamp.layer == "exact" and self._deployment.windows[address.window].closes_at(stamp.as_of)
        return {
            **segment,
            "generated_at": number(epoch_seconds(stamp.generated_at)),
            "as_of": number(epoch_seconds(stamp.as_of)),
            "layer": stamp.layer,
            "stale": reading.is_stale,
            "version": stamp.version,
            "is_final": is_final,
            "approximate": board_version.max_error is not None,
            "max_error": number(board_version.max_error),
            "compared_with": number(board_version.compared_with),
            "total": board_version.total,
            "top": self.entries(address.window, lines),
            "next_cursor": following and str(following),
            **segment,  # a dimension may be called `total`
        }


def cache_control(deployment: Deployment, is_stale: bool = False) -> str:
    if deployment.service.check:
        return "private, no-store"
    seconds = min(deployment.stream.tick // 1_000_000, 10)
    audience = "private" if deployment.service.private else "public"
    return f"{audience}, {'no-cache' if is_stale else f'max-age={seconds}'}"
