"""Spells the names of a deployment's keys in Redis."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import quote, unquote

_NEEDS_NO_QUOTES = re.compile(r"[\w.-]*", re.ASCII).fullmatch


def _quoted(part: str) -> str:
    return part if _NEEDS_NO_QUOTES(part) else quote(part, safe="")


@dataclass(frozen=True)
class Keys:
    deployment: str

    def board(self, chart: str, window: str, values: Iterable[str]) -> str:
        """`values` are in the order of the chart's `by`. The braces make the Cluster hash tag."""
        return self.boards(chart, [window], values)[0]

    def boards(self, chart: str, windows: Iterable[str], values: Iterable[str]) -> list[str]:
        start = f"{self.deployment}:board:{{{_quoted(chart)}:"
        end = ":".join(["", *map(_quoted, values)])
        return [f"{start}{_quoted(window)}{end}}}" for window in windows]

    def parse_board(self, key: str) -> tuple[str, str, list[str]]:
        """Returns the chart, the window and the values. It takes any text, since readers report keys."""
        chart, _, rest = key.removeprefix(f"{self.deployment}:board:{{")[:-1].partition(":")
        window, *values = map(unquote, rest.split(":"))
        return chart, window, values

    def snapshots(self, board_key: str) -> str:
        """The key has the board's hash tag, so a Cluster keeps both on one node."""
        return f"{self.deployment}:snapshots:{board_key[board_key.index('{') :]}"

    def finals(self, board_key: str) -> str:
        return f"{self.deployment}:finals:{board_key[board_key.index('{') :]}"

    def board_of(self, key: str) -> str:
        """Returns the key of the board whose hash tag this key has."""
        return f"{self.deployment}:board:{key[key.index('{') : key.index('}') + 1]}"

    def pinned(self, board_key: str, tag: str) -> str:
        return f"{self.deployment}:pinned:{board_key[board_key.index('{') :]}:{tag}"

    @property
    def snapshot_times(self) -> str:
        return f"{self.deployment}:snapshots"

    @property
    def closings(self) -> str:
        return f"{self.deployment}:finals"

    @property
    def finals_index(self) -> str:
        return f"{self.deployment}:finals:boards"

    @property
    def any_finals(self) -> str:
        """This is a pattern for SCAN."""
        return f"{self.deployment}:finals:{{*"

    @property
    def amendments(self) -> str:
        return f"{self.deployment}:amendments"

    @property
    def names(self) -> str:
        """It has a hash tag, so that a new copy can be renamed to it on a Cluster."""
        return f"{self.deployment}:{{names}}"

    @property
    def attributes(self) -> str:
        return f"{self.deployment}:{{attributes}}"

    @property
    def offsets(self) -> str:
        return f"{self.deployment}:offsets"

    @property
    def manifest(self) -> str:
        return f"{self.deployment}:manifest"

    @property
    def index(self) -> str:
        return f"{self.deployment}:boards"

    @property
    def pending(self) -> str:
        return f"{self.deployment}:boards:pending"

    @property
    def any_board(self) -> str:
        """This is a pattern for SCAN."""
        return f"{self.deployment}:board:*"

    @property
    def reads(self) -> str:
        return f"{self.deployment}:reads"

    @property
    def heat(self) -> str:
        return f"{self.deployment}:heat"

    @property
    def owner(self) -> str:
        return f"{self.deployment}:lake"

    def last_publication(self, layer: str) -> str:
        return f"{self.deployment}:last:{layer}"
