"""Finds the news of the published boards: who entered, who left, and who leads.

The state has an entry `board` for each depth of each board, and an entry `watch` for each watch whose boards
have all been seen. Until then, a board's first sight tells nothing. After that, a new board was empty before.
"""

from collections import defaultdict
from dataclasses import asdict
from typing import Any

from hitparade.config.news import NewsKind, NewsSettings, Watch
from hitparade.config.spelling import short_hash
from hitparade.core.clock import Instant
from hitparade.lake.reading import ReadableLake
from hitparade.news.message import TYPES, News, about_board
from hitparade.news.people import ErasedPeople
from hitparade.news.published import manifest_stamp, trusted_boards, watched_addresses
from hitparade.news.settling import Depth, Settling, Sight, Told
from hitparade.news.store import NewsState, of_kind
from hitparade.serving.addresses import Address
from hitparade.serving.board import Board, Stamp, compact_json, is_same_generation
from hitparade.serving.heat import report_reads
from hitparade.serving.keys import Keys
from hitparade.serving.plans import run_on


class BoardWatcher:
    def __init__(self, lake: ReadableLake, settings: NewsSettings) -> None:
        self._lake = lake
        self._keys = Keys(lake.deployment.name)
        self._settle_for = settings.settle_for
        self._watches = {_name_of(watch): watch for watch in settings.watch if _depths(watch)}
        self._settling: dict[str, Settling] = {}
        self.as_of: Instant | None = None
        """This is the time of the last whole publication that it has seen."""

    def look(self, client: Any, state: NewsState, people: ErasedPeople) -> tuple[NewsState, list[News]]:
        """Returns the changes to the state, and the news."""
        if not (manifest := manifest_stamp(client, self._lake)):
            return {}, []
        self.as_of = manifest.as_of
        stored = {key: value for key, value in state.items() if key[0] in ("board", "watch")}
        if any(_is_later_generation(value["version"], manifest) for value in stored.values()):
            return {}, []
        # What is no longer watched, or was told under another definition, is forgotten.
        current = {
            (kind, name): value
            for (kind, name), value in stored.items()
            if is_same_generation(value["version"], manifest.version)
            and (name in self._watches if kind == "watch" else self._is_watched(value))
        }
        told_keys = [value["key"] for value in of_kind(current, "board").values()]
        watching = defaultdict[Address, list[str]](list)
        for name, watch in self._watches.items():
            for address in watched_addresses(client, self._lake, watch, told_keys):
                if not people.have_board(address.dimensions):
                    watching[address].append(name)

        news = []
        unseen = dict(watching)
        for address, board in trusted_boards(client, self._keys, watching, manifest):
            news += self._compare(address.key, board, unseen.pop(address), current, people)
        if not manifest.is_stale:
            for name in self._watches.keys() - {name for names in unseen.values() for name in names}:
                current.setdefault(("watch", name), asdict(Told([], None, manifest.version, manifest.as_of)))
        # A cold board is made hot, so that its change need not wait minutes for the next version.
        waiting = {name.partition(" ")[2] for name, each in self._settling.items() if each.is_waiting}
        run_on(client, report_reads(self._keys, None, [], waiting & {each.key for each in watching}))
        return dict.fromkeys(stored) | current, news

    def _compare(
        self, key: str, board: Board, watches: list[str], state: NewsState, people: ErasedPeople
    ) -> list[News]:
        """Returns one board's news, and updates its entries in `state`."""
        assert board.stamp
        as_of = board.stamp.as_of
        about = about_board(self._lake.deployment, board.chart, board.window, board.dimensions, as_of)
        place = {"key": key, "definition": self._lake.deployment.definition}
        place |= {name: about[name] for name in ("chart", "window", "dimensions")}
        wanted = defaultdict[Depth, set[NewsKind]](set)
        began: dict[Depth, Any] = {}
        for watch in watches:
            for depth in _depths(self._watches[watch]):
                wanted[depth].update(self._watches[watch].tell)
                began[depth] = began.get(depth) or state.get(("watch", watch))
        news = []
        for depth, kinds in wanted.items():
            name = f"{depth} {key}"
            listed = board.entries[: 1 if depth == "leader" else depth]
            entries = [entry for entry in listed if not people.is_item(board.chart, entry.item_id)]
            sight = Sight(entries, about["period"], board.stamp.version, as_of)
            if known := state.get(("board", name), began[depth]):
                items = [item for item in known["items"] if not people.is_item(board.chart, item)]
                told = Told(items, known["period"], known["version"], known["as_of"])
            else:
                told = Told([entry.item_id for entry in entries], *sight[1:])
            settling = self._settling.setdefault(name, Settling(depth, self._settle_for))
            told, moves = settling.follow(told, sight)
            state["board", name] = {"depth": depth, **place, **asdict(told)}
            news += [News(TYPES[kind], as_of, about | details) for kind, details in moves if kind in kinds]
        return news

    def _is_watched(self, told: dict[str, Any]) -> bool:
        return any(
            told["depth"] in _depths(watch)
            and watch.covers(told["chart"], told["window"], told["dimensions"])
            for watch in self._watches.values()
        )


def _depths(watch: Watch) -> list[Depth]:
    depths: list[Depth] = [watch.top] if {"entered", "left"} & set(watch.tell) else []
    return [*depths, "leader"] if "leader" in watch.tell else depths


def _name_of(watch: Watch) -> str:
    boards = watch.chart, watch.window, sorted(watch.each), sorted(watch.where.items())
    return short_hash(compact_json([*boards, watch.top, sorted(watch.tell)]))


def _is_later_generation(version: str, manifest: Stamp) -> bool:
    return version > manifest.version and not is_same_generation(version, manifest.version)
