"""Renders a page of a board once for all who ask for it."""

from collections.abc import Awaitable, Callable, Hashable, Sequence, Set
from contextlib import suppress
from typing import NamedTuple, cast

from cachetools import LRUCache
from msgspec import Raw

from hitparade.client.memory import Fetched
from hitparade.config.model import Deployment
from hitparade.config.windows import Velocity, Window
from hitparade.core.clock import SECOND
from hitparade.core.formatting import seconds
from hitparade.service.bodies import (
    BoardBody,
    BoardUpdateBody,
    CatalogMembers,
    CountMembers,
    EntryBody,
    ItemBody,
    PeriodMembers,
    SegmentMembers,
    StampMembers,
    TenureMembers,
    own_members,
)
from hitparade.service.cursors import Cursor, KeptVersions, Read
from hitparade.service.replies import Body, digits_or_null
from hitparade.service.subscriptions import LivePage
from hitparade.serving.addresses import Address
from hitparade.serving.board_version import BoardVersion, Line
from hitparade.serving.listed_items import Attributes


class PageQuery(NamedTuple):
    address: Address
    k: int
    cursor: str | None
    when: str = "now"
    """Names the time that was asked for, since a cursor holds for one board at one time."""
    first: int = 1
    search: str = ""


class Pager:
    def __init__(self, deployment: Deployment, kept: KeptVersions) -> None:
        self._deployment = deployment
        self._kept = kept
        source = deployment.fields["item_id"].source
        self._id_alias = "item_id" if source in ("rank", "score") else source
        # Twice a body's length leaves room for the compressed copy.
        self._bodies = LRUCache[Hashable, Body[BoardBody]](
            deployment.service.memory // 4, lambda body: 2 * len(body.content) + 1000
        )

    async def page(
        self, query: PageQuery, read: Read, hidden: Callable[[], Awaitable[Set[str]]]
    ) -> tuple[Body[BoardBody], bool]:
        """Returns the page, and whether its board is stale."""
        address = query.address
        subject = address.key + query.when + query.search
        offset = query.first - 1
        if query.cursor:
            cursor = Cursor.read(query.cursor, subject)
            reading = await self._kept.resume(cursor, address, read)
            offset = cursor.offset
            if gone := await hidden():  # some may have been hidden since the page before
                offset -= len(gone & set(reading.board_version.items()[:offset]))
                reading = reading._replace(board_version=reading.board_version.without(gone))
        else:
            reading = await read(address)
        board_version = reading.board_version
        is_stale = reading.is_stale
        positions, stop = _positions(board_version, query, offset)
        expires = self._kept.expiry() if stop < board_version.total else 0
        name = (
            subject,
            board_version.tag,
            offset,
            stop,
            is_stale,
            reading.is_recalled,
            expires,
        )
        if (body := self._bodies.get(name)) is None:
            following = Cursor.to(subject, reading, stop, expires) if expires else None
            members = self._members(address, reading, _lines(board_version, positions))
            body = Body.of(BoardBody(**members, next_cursor=str(following) if following else None))
            if expires:
                self._kept.keep(address.key, board_version, expires)
            if board_version.total:  # made-up boards must not push out real ones
                with suppress(ValueError):
                    self._bodies[name] = body
        return body, is_stale

    def reading(self, query: PageQuery, fetched: Fetched) -> LivePage:
        """Returns the page as a subscriber gets it."""
        board_version = fetched.board_version

        def render() -> BoardUpdateBody:
            positions, _ = _positions(board_version, query, query.first - 1)
            return self._members(query.address, fetched, _lines(board_version, positions))

        return LivePage(board_version.content, stamp_members(fetched), render)

    def item(self, rank: int, line: Line) -> ItemBody:
        """Returns an entry without its movement. The id is also given under the source's name for it."""
        named = catalog_members(line.name, line.attributes)
        alias = own_members({self._id_alias: line.item_id})
        return {"rank": rank, "item_id": line.item_id, **named, **alias, "score": Raw(line.score)}

    def _entries(self, window: Window, lines: list[Line]) -> list[EntryBody]:
        is_velocity = isinstance(window.kind, Velocity)
        has_periods = window.has_finals
        entries: list[EntryBody] = []
        for line in lines:
            count: CountMembers = {"count_24h": digits_or_null(line.count_24h)} if is_velocity else {}
            tenure = tenure_members(line, has_periods)
            item = self.item(line.rank, line)
            entries.append(
                {**item, "movement": line.movement, "previous_rank": line.previous_rank, **tenure, **count}
            )
        return entries

    def _members(self, address: Address, reading: Fetched, lines: list[Line]) -> BoardUpdateBody:
        board_version = reading.board_version
        stamp = board_version.stamp
        window = self._deployment.windows[address.window].local_to(address.dimensions)
        is_final = stamp.layer == "exact" and window.closes_at(stamp.as_of)
        period: PeriodMembers = {"period": board_version.period} if window.has_finals else {}
        return {
            **segment_members(address),
            **stamp_members(reading),
            "version": stamp.version,
            **period,
            "is_final": is_final,
            "approximate": board_version.max_error is not None,
            "max_error": digits_or_null(board_version.max_error),
            "compared_with": digits_or_null(board_version.compared_with),
            "total": board_version.total,
            "top": self._entries(window, lines),
            **own_members(address.dimensions),  # a dimension may be called `approximate`
        }


def _positions(board_version: BoardVersion, query: PageQuery, offset: int) -> tuple[Sequence[int], int]:
    """Returns the positions of a page's entries on the board, and that at which the next page begins."""
    total = board_version.total
    rest: Sequence[int] = range(offset, total)
    if query.search:
        rest = [position for position in board_version.matches(query.search) if position >= offset]
    return rest[: query.k], rest[query.k] if len(rest) > query.k else total


def _lines(board_version: BoardVersion, positions: Sequence[int]) -> list[Line]:
    if not positions:
        return []
    lines = board_version.lines(positions[0], positions[-1] + 1)
    return [lines[position - positions[0]] for position in positions]


def catalog_members(name: str | None, attributes: Attributes | None) -> CatalogMembers:
    members: CatalogMembers = {"name": name} if name else {}
    if attributes:
        members["attributes"] = attributes
    return members


def segment_members(address: Address) -> SegmentMembers:
    return {"chart": address.chart, "window": address.window, **own_members(address.dimensions)}


def tenure_members(line: Line, has_periods: bool) -> TenureMembers:
    return cast(TenureMembers, line.tenure._asdict() if has_periods else {})


def stamp_members(reading: Fetched) -> StampMembers:
    stamp = reading.board_version.stamp
    return {
        "generated_at": seconds(stamp.generated_at),
        "as_of": seconds(stamp.as_of),
        "layer": stamp.layer,
        "stale": reading.is_stale,
    }


def cache_control(deployment: Deployment, is_stale: bool = False) -> str:
    if deployment.service.check:
        return "private, no-store"
    lifetime = min(deployment.stream.tick // SECOND, 10)
    audience = "private" if deployment.service.private else "public"
    return f"{audience}, {'no-cache' if is_stale else f'max-age={lifetime}'}"
