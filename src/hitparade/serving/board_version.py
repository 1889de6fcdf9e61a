"""One version of a board, with the snapshot that its movement is measured against."""

import base64
import hashlib
import json
import zlib
from collections.abc import Mapping, Set
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

from hitparade.serving.baselines import Baselines
from hitparade.serving.board import Stamp
from hitparade.serving.hiding import compact_json, without_hidden

Movement: TypeAlias = Literal["up", "down", "same", "new"]


class Line(NamedTuple):
    rank: int
    item_id: str
    score: str
    movement: Movement | None
    """None below the depth that snapshots keep, where it cannot be known."""
    previous_rank: int | None
    count_24h: str | None
    name: str | None


def movement(rank: int, previous: int | None, depth: int | None = None) -> Movement | None:
    if previous is None:
        return None if depth and rank > depth else "new"
    return "same" if rank == previous else "up" if rank < previous else "down"


@dataclass(frozen=True)
class BoardVersion:
    """It keeps the texts that Redis holds: parsed, they would take ten times the memory."""

    stamp: Stamp
    top: str = "[]"
    counts: str = "[]"
    baseline: str = "[]"
    compared_with: str | None = None
    depth: int | None = None
    run: int = 0
    max_error: str | None = None
    names: str = "{}"

    @classmethod
    def of(
        cls, board: Mapping[str, str], snapshots: Mapping[str, str], baselines: Baselines
    ) -> "BoardVersion":
        stamp = Stamp.from_fields(board)
        time = baselines.time_for(stamp)
        texts = board.get("top", "[]"), board.get("counts_24h", "[]"), snapshots.get(time or "", "[]")
        return cls(stamp, *texts, time, baselines.depth, baselines.run, board.get("max_error") or None)

    def without(self, hidden: Set[str]) -> "BoardVersion":
        """They leave the snapshot too, so that closing up does not look like movement."""
        if not hidden:
            return self
        top, counts = without_hidden(self.top, self.counts, hidden)
        earlier = json.loads(self.baseline)
        if top == self.top and hidden.isdisjoint(earlier):
            return self
        return replace(
            self, top=top, counts=counts, baseline=compact_json([x for x in earlier if x not in hidden])
        )

    def items(self) -> list[str]:
        return [entry[1] for entry in json.loads(self.top)]

    @cached_property
    def tag(self) -> str:
        """Equal in every process that reads the same."""
        identity = self.stamp.version, self.stamp.generated_at, self.compared_with, self.run
        return hashlib.sha256(f"{identity}{self.top}{self.baseline}{self.names}".encode()).hexdigest()[:16]

    @cached_property
    def total(self) -> int:
        return len(json.loads(self.top))

    @property
    def size(self) -> int:
        return 1000 + len(self.top) + len(self.counts) + len(self.baseline) + len(self.names)

    def lines(self, start: int = 0, stop: int | None = None) -> list[Line]:
        before = {item: rank for rank, item in enumerate(json.loads(self.baseline), start=1)}
        counts = json.loads(self.counts)
        names = json.loads(self.names)
        lines = []
        for rank, item, score, *_ in json.loads(self.top)[start:stop]:
            previous = before.get(item)
            count = counts[rank - 1] if rank <= len(counts) else None
            lines.append(
                Line(
                    rank, item, score, movement(rank, previous, self.depth), previous, count, names.get(item)
                )
            )
        return lines

    def find(self, item_id: str) -> Line | None:
        if json.dumps(item_id, ensure_ascii=False) not in self.top:
            return None
        rank = next((entry[0] for entry in json.loads(self.top) if entry[1] == item_id), None)
        return self.lines(rank - 1, rank)[0] if rank else None

    def packed(self) -> str:
        return base64.b64encode(zlib.compress(json.dumps(asdict(self)).encode(), 1)).decode()

    @classmethod
    def unpack(cls, packed: str) -> "BoardVersion":
        fields = json.loads(zlib.decompress(base64.b64decode(packed)))
        return cls(**fields | {"stamp": Stamp(**fields["stamp"])})
