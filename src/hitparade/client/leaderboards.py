"""Answers questions about a leaderboard, for the clients, the service and the commands."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from decimal import Decimal
from itertools import chain
from typing import NamedTuple, TypeVar

from hitparade.client.results import Leaderboard, Player, PlayerRank
from hitparade.core.clock import Instant, to_datetime
from hitparade.core.errors import ParameterError, UnavailableError, UnknownNameError
from hitparade.schemas.entries import (
    BEFORE_FIELDS,
    HIDDEN,
    as_member,
    is_listed,
    read_member,
    score_of,
    tie_of,
)
from hitparade.serving.absence import UndefinedBoardError
from hitparade.serving.addresses import Address, read_id
from hitparade.serving.leaderboards.layout import LeaderboardKeys, StoredPeriod
from hitparade.serving.leaderboards.reads import (
    LeaderboardFinder,
    MovedError,
    PublishedBuild,
    beside,
    counting_before,
    measure,
    members_from,
    once_each,
    rank_of,
    read_entries,
)
from hitparade.serving.listed_items import Attributes, parse_exactly, read_attributes, read_names
from hitparade.serving.plans import Plan, one, together
from hitparade.serving.search import folded, is_match

MOST_LEADERS = 10_000
MOST_BESIDE = 500
MOST_FRIENDS = 1000
SEARCHED_RANKS = 100_000

_SEARCHED_AT_ONCE = 2000

_Result = TypeVar("_Result")


class _View(NamedTuple):
    """Holds what one attempt at a question reads from."""

    published: PublishedBuild
    period: StoredPeriod | None
    """It is None before the first season."""
    leaderboard: LeaderboardKeys | None
    shares_ranks: bool

    @property
    def is_being_written(self) -> bool:
        return self.leaderboard is not None and self.leaderboard.token in self.published.writing

    def is_exact(self, member: str) -> bool:
        """On a Cluster, a move between parts is two writes. A rank in the first part counts no other part."""
        return not (self.leaderboard and self.is_being_written and self.leaderboard.part_of_member(member))


class Questions:
    """Makes the plans that ask about one leaderboard.

    `season` is a season's name, a period's first day, or `previous`.
    """

    def __init__(self, leaderboards: LeaderboardFinder, where: Address, season: str | None) -> None:
        self._leaderboards = leaderboards
        self._where = where
        self._season = season

    def leaders(self, k: int, first: int = 1) -> Plan[Leaderboard]:
        """Returns `k` players, from the one at the position `first`."""
        _require_within("k", k, 1, MOST_LEADERS)

        def attempt(view: _View) -> Plan[Leaderboard]:
            if not view.leaderboard:
                return self._board(view, [], 0)
            members = yield from members_from(view.leaderboard, first - 1, k)
            hidden = view.published.hidden
            if hidden and any(read_member(member)[0] in hidden for member in members):
                members = yield from members_from(view.leaderboard, first - 1, k + len(hidden))
            sizes, _ = yield from measure(view.leaderboard)
            first_tie = yield from _first_tie(view, members, first, sizes)
            board = self._board(view, members, sum(sizes), first, first_tie)
            return (yield from self._shown(view, board, k))

        return self._ask(attempt)

    def search(self, text: str, k: int) -> Plan[Leaderboard]:
        """Returns the first `k` players whose id or name holds the text, and the one whose id it is."""
        _require_within("k", k, 1, MOST_LEADERS)

        def attempt(view: _View) -> Plan[Leaderboard]:
            if not (leaderboard := view.leaderboard):
                return self._board(view, [], 0)
            exact = yield from _members(view, [read_id(text, "search")])
            similar = yield from self._matches(leaderboard, view.published, text, k)
            members = sorted(once_each([*exact, *sorted(similar)])[:k])
            bounds = [tie_of(member) if view.shares_ranks else member for member in members]
            sizes, before = yield from measure(
                leaderboard, *(counting_before(leaderboard, b) for b in bounds)
            )
            top = [
                Player(rank_of(leaderboard, bound, sizes, count), item, Decimal(score))
                for bound, count, (item, score) in zip(bounds, before, map(read_member, members), strict=True)
            ]
            return (yield from self._shown(view, replace(self._board(view, members, sum(sizes)), top=top)))

        return self._ask(attempt)

    def score(self, player: str) -> Plan[Decimal | None]:
        """Returns the player's score, even if it is a sum below zero, which has no rank."""

        def attempt(view: _View) -> Plan[Decimal | None]:
            if not view.leaderboard or player in view.published.hidden:
                return None
            entry = (yield from read_entries(view.leaderboard, [player])).get(player)
            return score_of(entry.partition(BEFORE_FIELDS)[0]) if entry and entry != HIDDEN else None

        return self._ask(attempt)

    def position(self, player: str) -> Plan[int | None]:
        """Returns the player's place in the order, which is past the rank for all but the first of a tie."""

        def attempt(view: _View) -> Plan[int | None]:
            leaderboard = view.leaderboard
            members = yield from _members(view, [player])
            if not (leaderboard and members):
                return None
            sizes, (before,) = yield from measure(leaderboard, counting_before(leaderboard, members[0]))
            return rank_of(leaderboard, members[0], sizes, before)

        return self._ask(attempt)

    def periods(self) -> Plan[list[StoredPeriod]]:
        """Returns the periods that Redis has, the latest first."""

        def attempt(published: PublishedBuild) -> Plan[list[StoredPeriod]]:
            yield from self._leaderboards.require_defined(self._where)
            return published.build.of_window(self._where.chart, self._where.window)

        return self._leaderboards.settled(attempt)

    def rank(self, player: str) -> Plan[PlayerRank | None]:
        item = read_id(player, "player")

        def attempt(view: _View) -> Plan[PlayerRank | None]:
            leaderboard = view.leaderboard
            members = yield from _members(view, [item])
            if not (leaderboard and members):
                return None
            bound = tie_of(members[0]) if view.shares_ranks else members[0]
            sizes, (before, is_there) = yield from measure(
                leaderboard, counting_before(leaderboard, bound), _holds(leaderboard, members[0])
            )
            is_exact = _require_there(is_there, view) and view.is_exact(bound)
            rank = rank_of(leaderboard, bound, sizes, before)
            total = max(sum(sizes), rank)
            stamp = view.published.stamp
            score = Decimal(read_member(members[0])[1])
            attributes = yield from self._attributes(view, {item: score})
            return PlayerRank(
                rank=rank,
                exact=is_exact,
                score=score,
                total=total,
                percentile=10**6 * (total - rank + 1) // total / 10**4,
                season=view.period and view.period.name,
                as_of=to_datetime(stamp.as_of),
                stale=stamp.is_stale,
                attributes=attributes.get(item, {}),
            )

        return self._ask(attempt)

    def around(self, player: str, w: int) -> Plan[Leaderboard | None]:
        item = read_id(player, "player")
        _require_within("w", w, 0, MOST_BESIDE)

        def attempt(view: _View) -> Plan[Leaderboard | None]:
            leaderboard = view.leaderboard
            members = yield from _members(view, [item])
            if not (leaderboard and members):
                return None
            member = members[0]
            own = leaderboard.part_of_member(member)
            # The adjacent parts nearly always have enough members, so they are asked first.
            for parts in (leaderboard.parts[max(own - 1, 0) : own + 2], leaderboard.parts):
                up, down = beside(leaderboard, member, w, parts)
                sizes, (before, is_there, *near) = yield from measure(
                    leaderboard, counting_before(leaderboard, member), _holds(leaderboard, member), *up, *down
                )
                above = once_each(list(chain(*near[: len(up)])), member)[:w]
                below = once_each(list(chain(*near[len(up) :])), member, *above)[:w]
                lacks_above = len(above) < w and any(sizes[: parts.start])
                lacks_below = len(below) < w and any(sizes[parts.stop :])
                if not (lacks_above or lacks_below):
                    break
            is_exact = _require_there(is_there, view)
            members = [*reversed(above), member, *below]
            first = rank_of(leaderboard, member, sizes, before) - len(above)
            first_tie = yield from _first_tie(view, members, first, sizes)
            board = self._board(
                view, members, sum(sizes), max(first, 1), max(first_tie, 1), is_exact=is_exact
            )
            return (yield from self._shown(view, board))

        return self._ask(attempt)

    def friends(self, player: str, friends: Iterable[str]) -> Plan[Leaderboard]:
        """Ranks the player and the friends among themselves. Those who are not on the board are left out."""
        others = {read_id(friend, "friend") for friend in friends}
        item = read_id(player, "player")
        others.discard(item)
        if len(others) > MOST_FRIENDS:
            raise ParameterError(f"give {MOST_FRIENDS:,} friends at most", "friend")

        def attempt(view: _View) -> Plan[Leaderboard]:
            members = sorted((yield from _members(view, [item, *others])))
            board = self._board(view._replace(leaderboard=None), members, len(members))
            return (yield from self._shown(view, board))

        return self._ask(attempt)

    def _ask(self, attempt: Callable[[_View], Plan[_Result]]) -> Plan[_Result]:
        def on_board(published: PublishedBuild) -> Plan[_Result]:
            where = self._where
            charts = published.build.charts
            if where.chart not in charts:
                raise _keeps_only_top(where.chart, charts)
            if tuple(charts[where.chart]["by"]) != where.by:
                raise UndefinedBoardError(f"{where.chart} is not published as the deployment now defines it.")
            period = self._pick_period(published.build.of_window(where.chart, where.window))
            leaderboard = (yield from self._leaderboards.find(period, where.values)) if period else None
            if leaderboard is None:
                yield from self._leaderboards.require_defined(where)
            view = _View(published, period, leaderboard, charts[where.chart]["shares_ranks"])
            return (yield from attempt(view))

        try:
            return (yield from self._leaderboards.settled(on_board))
        except (ParameterError, UnavailableError):
            # If the board is no longer defined, or was never kept whole, that is the better explanation.
            manifest = yield from self._leaderboards.require_defined(self._where)
            if manifest and manifest.every_item is not None and self._where.chart not in manifest.every_item:
                raise _keeps_only_top(self._where.chart, manifest.every_item) from None
            raise

    def _matches(
        self, leaderboard: LeaderboardKeys, published: PublishedBuild, text: str, k: int
    ) -> Plan[list[str]]:
        """Goes down the ranks in short steps, so that neither Redis nor this process is held up."""
        wanted = folded(text)
        found: list[str] = []
        for skipped in range(0, SEARCHED_RANKS, _SEARCHED_AT_ONCE):
            members = yield from members_from(leaderboard, skipped, _SEARCHED_AT_ONCE)
            items = {read_member(member)[0]: member for member in members}
            names = yield from read_names(self._leaderboards.keys, published.catalog, list(items))
            shown = items.keys() - published.hidden
            found += [items[item] for item in shown if is_match(wanted, item, names.get(item))]
            if len(found) >= k or not members:
                break
        return found

    def _attributes(self, view: _View, scores: Mapping[str, Decimal]) -> Plan[dict[str, Attributes]]:
        """The fields of the event that set an item's score win over the catalog's."""
        chart = self._where.chart
        show = view.published.catalog.shown_by(chart)
        found = yield from read_attributes(self._leaderboards.keys, show, list(scores))
        if view.leaderboard and scores and view.published.build.charts[chart].get("has_event_fields"):
            for item, entry in (yield from read_entries(view.leaderboard, scores)).items():
                head, _, fields = (entry or "").partition(BEFORE_FIELDS)
                if fields and score_of(head) == scores[item]:  # A tick may have brought a better one since.
                    found[item] = {**found.get(item, {}), **parse_exactly(fields)}
        return found

    def _shown(self, view: _View, board: Leaderboard, k: int | None = None) -> Plan[Leaderboard]:
        """Leaves out the hidden players, and gives the others their names and attributes."""
        if hidden := view.published.hidden:
            board = replace(board, top=[each for each in board.top if each.item_id not in hidden][:k])
        scores = {each.item_id: each.score for each in board.top}
        names, attributes = yield from together(
            read_names(self._leaderboards.keys, view.published.catalog, list(scores)),
            self._attributes(view, scores),
        )
        if not (names or attributes):
            return board
        top = [
            replace(each, name=names.get(each.item_id), attributes=attributes.get(each.item_id, {}))
            for each in board.top
        ]
        return replace(board, top=top)

    def _pick_period(self, periods: Sequence[StoredPeriod]) -> StoredPeriod | None:
        if self._season is None:
            return periods[0] if periods else None
        named = {"previous": periods[1]} if len(periods) > 1 else {}
        named |= {period.name: period for period in reversed(periods) if period.name}
        if self._season not in named:
            raise UnknownNameError("season", self._season, named)
        return named[self._season]

    def _board(
        self,
        view: _View,
        members: Sequence[str],
        total: int,
        first: int = 1,
        first_tie: int = 1,
        *,
        is_exact: bool = True,
    ) -> Leaderboard:
        """Ranks the members. `first` is the first one's position, and `first_tie` is where its tie begins."""
        top = list[Player]()
        tie = members and tie_of(members[0])
        rank = first_tie
        for position, member in enumerate(members, start=first):
            if not view.shares_ranks or not member.startswith(str(tie)):
                tie = tie_of(member)
                rank = position
            item, score = read_member(member)
            top.append(Player(rank, item, Decimal(score)))
        where = self._where
        period = view.period
        stamp = view.published.stamp
        return Leaderboard(
            chart=where.chart,
            window=where.window,
            dimensions=where.dimensions,
            top=top,
            total=total,
            exact=is_exact and all(map(view.is_exact, members[-1:])),
            season=period and period.name,
            period_start=_moment(period.start if period else None),
            period_end=_moment(period.end if period else None),
            as_of=to_datetime(stamp.as_of),
            layer=stamp.layer,
            stale=stamp.is_stale,
        )


def _keeps_only_top(chart: str, others: Iterable[str]) -> ParameterError:
    return ParameterError(
        f"{chart} keeps only its top: give it `every_item: true`, or look in that top with `ranks`",
        "chart",
        others,
    )


def _first_tie(view: _View, members: Sequence[str], first: int, sizes: Sequence[int]) -> Plan[int]:
    """Returns the rank of the first member, whose position is `first`."""
    if not (view.shares_ranks and view.leaderboard and members and first > 1):
        return first
    tie = tie_of(members[0])
    before = yield from one(*counting_before(view.leaderboard, tie))
    return min(first, rank_of(view.leaderboard, tie, sizes, before))


def _moment(time: Instant | None) -> datetime | None:
    return None if time is None else to_datetime(time)


def _members(view: _View, items: Sequence[str]) -> Plan[list[str]]:
    """Returns the members of those items that have a rank."""
    items = [item for item in items if item not in view.published.hidden]
    if not (view.leaderboard and items):
        return []
    entries = yield from read_entries(view.leaderboard, items)
    if len(entries) < len(items):
        raise MovedError
    return [as_member(entry, item) for item, entry in entries.items() if entry and is_listed(entry)]


def _holds(leaderboard: LeaderboardKeys, member: str) -> tuple[str, ...]:
    return "ZLEXCOUNT", leaderboard.order(leaderboard.part_of_member(member)), f"[{member}", f"[{member}"


def _require_there(is_there: int, view: _View) -> bool:
    """On a Cluster, an item's entry lags its member until the write ends. Elsewhere a retry finds both."""
    if not (is_there or view.is_being_written):
        raise MovedError
    return bool(is_there)


def _require_within(name: str, number: int, least: int, most: int) -> None:
    if not least <= number <= most:
        raise ParameterError(f"{name} must be from {least} to {most:,}", name)
