"""Keeps the news in the table `news`, and what has been told and delivered in `news_state`.

Delta has no commit across tables. So one commit to `news_state` holds both the new state and the news that
leads to it. The news is then copied to `news`, by the next job if this one dies first.
"""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from typing import Any, Literal, TypeAlias

from hitparade.core.clock import now, to_datetime
from hitparade.lake.commit_log import KEPT_VERSIONS, cut_log
from hitparade.lake.reading import ReadableLake
from hitparade.lake.tables import Lake
from hitparade.news.message import News
from hitparade.serving.board import compact_json

StateKind: TypeAlias = Literal["board", "watch", "closed", "cursor", "recorded"]
NewsState: TypeAlias = dict[tuple[StateKind, str], Any]
"""Maps a kind and a name to a JSON value. Among changes, None removes the entry."""

_LAST: tuple[StateKind, str] = "recorded", "number"
_LATEST: tuple[StateKind, str] = "recorded", "news"
_MOST_FILES = 50


def read_state(lake: ReadableLake) -> NewsState:
    rows = sorted(lake.rows("news_state"), key=lambda row: row["change"]) if lake.has("news_state") else []
    latest = {(row["kind"], row["name"]): row["value"] for row in rows}
    return {key: json.loads(value) for key, value in latest.items() if value is not None}


def of_kind(state: NewsState, kind: StateKind) -> dict[str, Any]:
    return {name: value for (own, name), value in state.items() if own == kind}


class NewsStore:
    """Any thread may use it, during a `turn`."""

    def __init__(self, lake: Lake) -> None:
        self.lake = lake
        self.state: NewsState = {}
        self._identity: str | None = None

    @contextmanager
    def turn(self) -> Iterator[None]:
        with self.lake.lock("news"):
            if self._identity != (identity := self.lake.identity("news_state")):
                self.state = read_state(self.lake)
                self._copy_latest()
                self._identity = identity
            yield

    @property
    def last_number(self) -> int:
        return int(self.state.get(_LAST, 0))

    def record(self, changes: NewsState, news: Iterable[News] = ()) -> None:
        """Stores both or neither. Watches that overlap may find the same news, which is stored once."""
        by_id = {each.id_in(self.lake.id): each for each in news}
        numbered = [
            asdict(replace(each, id=own_id, number=number))
            for number, (own_id, each) in enumerate(by_id.items(), start=self.last_number + 1)
        ]
        if numbered:
            latest = {"news": numbered, "definition": self.lake.deployment.definition}
            changes = changes | {_LAST: numbered[-1]["number"], _LATEST: latest}
        if not (changes := {key: value for key, value in changes.items() if value != self.state.get(key)}):
            return
        self._identity = None  # If a step fails, the next turn reads what was stored.
        self.state = {key: value for key, value in (self.state | changes).items() if value is not None}
        if self._is_scattered("news_state"):
            self._write(self.state, replacing="change > 0")
        else:
            self._write(changes)
        if numbered:
            self._copy_latest()
        self._identity = self.lake.identity("news_state")

    def after(self, number: int, most: int) -> list[News]:
        if number >= self.last_number:
            return []
        sql = f"SELECT * FROM news WHERE number > {number} ORDER BY number LIMIT {most}"
        return list(map(News.from_row, self.lake.scan("news", sql)))

    def rewrite(self, state: NewsState, rows: Sequence[Mapping[str, Any]]) -> None:
        """Replaces both tables, so that they no longer hold anything else."""
        self._identity = None
        # The copy of the latest news goes first, or it would bring removed rows back.
        self.state = {key: value for key, value in state.items() if key != _LATEST}
        self._write(self.state, replacing="change > 0")
        self.lake.add_rows("news", list(map(dict, rows)), replacing="number > 0")

    def _write(self, entries: NewsState, replacing: str | None = None) -> None:
        change = self.lake.open("news_state").version() + 1
        rows = [
            {"change": change, "kind": kind, "name": name, "value": None if x is None else compact_json(x)}
            for (kind, name), x in entries.items()
        ]
        self.lake.add_rows("news_state", rows, replacing)
        if replacing:
            cut_log(self.lake, "news_state", change - KEPT_VERSIONS)

    def _copy_latest(self) -> None:
        if not (latest := self.state.get(_LATEST)):
            return
        if self.lake.query("news", f"SELECT number FROM news WHERE number = {self.last_number}"):
            return
        shared = {"recorded_at": to_datetime(now()), "definition": latest["definition"]}
        self.lake.add_rows("news", [News(**each).to_row() | shared for each in latest["news"]])
        if self._is_scattered("news"):
            (opened := self.lake.writable("news")).optimize.compact()
            cut_log(self.lake, "news", opened.version() - KEPT_VERSIONS)

    def _is_scattered(self, table: str) -> bool:
        """A stream may write every few seconds, so its files cannot wait for the night's upkeep."""
        return len(self.lake.files(table)) >= _MOST_FILES
