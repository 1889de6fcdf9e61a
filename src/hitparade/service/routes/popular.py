"""Serves the feed, less what the viewer may not see.

Nothing in a reply tells of the withheld items: ranks count only what is shown, there is no total and no
movement, a cursor points to the last item shown, and there is one only if a further item may be seen.
"""

import hashlib
from collections.abc import Collection, Sequence
from functools import partial

import msgspec
from cachetools import LRUCache
from starlette.requests import Request

from hitparade.client.memory import Fetched
from hitparade.client.sources import AsyncSource
from hitparade.config.model import Deployment
from hitparade.config.popular import PopularSettings
from hitparade.core.clock import SECOND, now
from hitparade.core.errors import ParameterError
from hitparade.schemas.events import LONGEST_KEY, SPACES
from hitparade.service.bodies import (
    FeedManifestBody,
    LinkBody,
    LinkRequestBody,
    PopularBody,
    PopularUpdateBody,
    Schema,
)
from hitparade.service.cursors import EXPIRED, Cursor, KeptVersions
from hitparade.service.description import describe
from hitparade.service.member_links import Member, MemberLinks
from hitparade.service.operation import Operation
from hitparade.service.paging import Pager, stamp_members
from hitparade.service.parameters import PAGING, BoardParameters, read_k, read_query
from hitparade.service.permissions import PermissionCheck
from hitparade.service.reading import read_body
from hitparade.service.replies import EventStream, RefusalError, Reply, encode, reply
from hitparade.service.subscriptions import LivePage, Subscriptions
from hitparade.serving.addresses import Address
from hitparade.serving.board_version import BoardVersion, Line

_PATH = "/v1/popular"
_PRIVATE = {"cache-control": "private, no-store"}
_LARGEST_BODY = 20_000
_REST_BETWEEN_CHECKS_S = 2  # Each reading for each viewer is a call to the application.
_DEFAULT_K = 20
_LARGEST_K = 100
_FIRST_BATCH = 200
_LARGEST_BATCH = 1600
_LINES_KEPT = 100_000


class PopularRoutes:
    def __init__(
        self,
        deployment: Deployment,
        settings: PopularSettings,
        source: AsyncSource,
        pager: Pager,
        kept: KeptVersions,
        check: PermissionCheck | None,
        links: MemberLinks,
        subscriptions: Subscriptions,
    ) -> None:
        self._links = links
        self._subscriptions = subscriptions
        self._described = describe(deployment, [deployment.charts[settings.chart]])
        self._settings = settings
        self._source = source
        self._pager = pager
        self._kept = kept
        self._chart = deployment.charts[settings.chart]
        self._board = BoardParameters(deployment)
        self._check = check
        self._scope = deployment.fields[self._chart.by[0]]
        self._lines = LRUCache[str, list[Line]](_LINES_KEPT + self._chart.top, lambda lines: len(lines) + 1)
        self._parameters: dict[str, Schema] = {
            "scope": {
                "type": "string",
                "description": "It is needed, unless the request has a member's link",
            },
            "viewer": {"type": "string", "description": "The caller vouches for it"},
            "window": {
                "type": "string",
                "enum": [w.name for w in self._chart.windows],
                "default": settings.window,
            },
            **PAGING,
            "k": PAGING["k"] | {"default": _DEFAULT_K},
        }
        self._of_updates = {name: each for name, each in self._parameters.items() if name != "cursor"}

    def operations(self) -> list[Operation]:
        summary = "What a viewer may see of a scope's popular items"
        updates = "The same, whenever it is published"
        get = partial(Operation, "GET", takes_link=True)
        return [
            get(_PATH, self._page, "feed", summary, self._parameters),
            get(f"{_PATH}/updates", self._updates, "feed", updates, self._of_updates),
            get(f"{_PATH}/manifest", self._manifest, "feed", "The feed's chart and windows"),
            Operation(
                "POST", f"{_PATH}/links", self._link, "feed", "A link for one member", body=LinkRequestBody
            ),
        ]

    async def _link(self, request: Request) -> Reply[LinkBody]:
        read_query(request)
        try:
            asked = msgspec.json.decode(await read_body(request, _LARGEST_BODY), type=LinkRequestBody)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise ParameterError(f"expected {{viewer, scope, seconds}}: {error}") from None
        self._address({"scope": (scope := str(asked.scope))})
        member = Member(_read_viewer(str(asked.viewer)), scope, now() // SECOND + asked.seconds)
        token = self._links.sign(member)
        # A browser sends a fragment to no server, so the link is in no log and no Referer.
        return reply({"link": f"/feed#{token}", "token": token, "expires_at": member.expires_at})

    async def _manifest(self, request: Request) -> Reply[FeedManifestBody]:
        _, member = self._read_query(request, ())
        content: FeedManifestBody = {
            **self._described,
            "window": self._settings.window,
            "scope": member and member.scope,
            "expires_at": member and member.expires_at,
        }
        return reply(content, headers=_PRIVATE)

    async def _updates(self, request: Request) -> EventStream[PopularUpdateBody]:
        given, member = self._read_query(request, self._of_updates)
        address, viewer, k = view = self._view(given)

        async def read() -> LivePage:
            reading = await self._source.read(address)
            lines = await self._visible(self._lines_of(reading.board_version), k, viewer, address.values[0])
            content = self._content(address, reading, lines)
            # Only what the viewer sees decides what is sent, so no event tells of a withheld item.
            return LivePage(encode(content["top"]), stamp_members(reading), lambda: content)

        async def read_while_valid() -> LivePage:
            try:
                return await read()
            finally:
                if member:
                    member.require_unexpired()

        rest_s = _REST_BETWEEN_CHECKS_S if self._check else 0
        return self._subscriptions.open(
            request, (view, member), read_while_valid, rest_s, member.viewer if member else None
        )

    def _read_query(self, request: Request, valid: Collection[str]) -> tuple[dict[str, str], Member | None]:
        given = read_query(request, valid)
        if member := self._links.carried_by(request):
            member.require_unexpired()
            for name, own in (("viewer", member.viewer), ("scope", member.scope)):
                if given.setdefault(name, own) != own:
                    raise RefusalError(403, f"this link is for another {name}", field=name)
        return given, member

    def _view(self, given: dict[str, str]) -> tuple[Address, str, int]:
        """Returns the board, the viewer and the number of entries."""
        address = self._address(given)
        k = min(read_k(given.get("k"), _DEFAULT_K), _LARGEST_K)
        return address, _read_viewer(given.get("viewer", "")) if self._check else "", k

    def _content(
        self, address: Address, reading: Fetched, lines: list[Line], shown: int = 0
    ) -> PopularUpdateBody:
        return {
            "scope": address.values[0],
            "window": address.window,
            **stamp_members(reading),
            "approximate": reading.board_version.max_error is not None,
            "top": [self._pager.item(rank, line) for rank, line in enumerate(lines, start=shown + 1)],
        }

    async def _page(self, request: Request) -> Reply[PopularBody]:
        given, _ = self._read_query(request, self._parameters)
        address, viewer, k = self._view(given)
        scope = address.values[0]
        if text := given.get("cursor"):
            paging, _, last = text.rpartition("-")
            cursor = Cursor.read(paging, address.key + viewer)
            reading = await self._kept.resume(cursor, address, self._source.read)
            shown = cursor.offset
            rest = await self._after(self._lines_of(reading.board_version), last, viewer, scope)
        else:
            reading = await self._source.read(address)
            shown = 0
            rest = self._lines_of(reading.board_version)
        lines = await self._visible(rest, k + 1, viewer, scope)
        following = None
        if len(lines) > k:
            expires = self._kept.expiry()
            self._kept.keep(address.key, reading.board_version, expires)
            cursor = Cursor.to(address.key + viewer, reading, shown + k, expires)
            following = f"{cursor}-{_digest(lines[k - 1])}"
        content: PopularBody = {**self._content(address, reading, lines[:k], shown), "next_cursor": following}
        return reply(content, headers=_PRIVATE)

    def _address(self, given: dict[str, str]) -> Address:
        """Returns the scope's board. Another spelling is refused: to the caller it may be another scope."""
        if not (scope := given.get("scope")):
            raise ParameterError("give a scope", "scope")
        window = given.get("window") or self._settings.window
        address = self._board.address({"chart": self._chart.name, "window": window, self._scope.name: scope})
        is_caseless = self._scope.type == "label" and not self._check
        if (spelled := address.values[0]) != (scope.lower() if is_caseless else scope):
            raise ParameterError(f"give the scope exactly as boards spell it: '{spelled}'", "scope")
        return address

    def _lines_of(self, board_version: BoardVersion) -> list[Line]:
        if board_version.tag not in self._lines:
            self._lines[board_version.tag] = board_version.lines()
        return self._lines[board_version.tag]

    async def _after(self, lines: list[Line], last: str, viewer: str, scope: str) -> list[Line]:
        """Returns the lines after the last one shown.

        A withheld item is answered as an unknown one is, so that a forged cursor cannot probe for it.
        """
        anchors = await self._visible([line for line in lines if _digest(line) == last], 1, viewer, scope)
        if not anchors:
            raise RefusalError(410, EXPIRED, field="cursor")
        hidden = await self._source.hidden()
        return [line for line in lines[anchors[0].rank :] if line.item_id not in hidden]

    async def _visible(self, lines: Sequence[Line], wanted: int, viewer: str, scope: str) -> list[Line]:
        if self._check is None:
            return list(lines[:wanted])
        found: list[Line] = []
        size = _FIRST_BATCH
        deadline = self._check.deadline()
        while lines and len(found) < wanted:
            batch = lines[:size]
            lines = lines[size:]
            size = min(2 * size, _LARGEST_BATCH)
            allowed = await self._check.allowed(viewer, scope, [line.item_id for line in batch], deadline)
            found += [line for line in batch if line.item_id in allowed]
        return found[:wanted]


def _read_viewer(text: str) -> str:
    """Returns the viewer as given, not cleaned as an id is: `admin` and `admin ` may be two people."""
    if not text.strip(SPACES) or len(text) > LONGEST_KEY:
        raise ParameterError(
            f"viewer must have from 1 to {LONGEST_KEY:,} characters, not all blank", "viewer"
        )
    return text


def _digest(line: Line) -> str:
    return hashlib.sha256(line.item_id.encode()).hexdigest()[:16]
