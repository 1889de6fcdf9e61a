"""Decodes one version of a board, with the snapshot that its movement is measured against."""

import base64
import hashlib
import json
import zlib
from collections.abc import Mapping, Set
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

from hitparade.serving.addresses import Address
from hitparade.serving.baselines import Baselines
from hitparade.serving.board import Board, Stamp, compact_json, parse_entries, require_format
from hitparade.serving.finals.tenure import UNKNOWN, Tenure, TrackRecord
from hitparade.serving.hiding import without_hidden
from hitparade.serving.listed_items import Attributes, parse_exactly
from hitparade.serving.search import folded, is_match

Movement: TypeAlias = Literal["up", "down", "same", "new"]


class Line(NamedTuple):
    rank: int
    item_id: str
    score: str
    movement: Movement | None
    """It is None below the depth that snapshots keep, where movement cannot be known."""
    previous_rank: int | None
    count_24h: str | None
    name: str | None
    attributes: Attributes | None = None
    tenure: Tenure = UNKNOWN


def _movement(rank: int, previous: int | None, depth: int | None) -> Movement | None:
    if previous is None:
        return None if depth and rank > depth else "new"
    return "same" if rank == previous else "up" if rank < previous else "down"


@dataclass(frozen=True)
class BoardVersion:
    """Holds a board as the texts that Redis has, since parsed ones would take ten times the memory."""

    stamp: Stamp
    top: str = "[]"
    counts: str = "[]"
    baseline: str = "[]"
    compared_with: str | None = None
    depth: int | None = None
    run: int = 0
    max_error: str | None = None
    names: str = "{}"
    attributes: str = "{}"
    period: str | None = None
    track_record: str = ""
    """It is empty if the window has no periods, or the final of the period before is not at hand."""

    @classmethod
    def decode(
        cls, key: str, fields: Mapping[str, str], snapshots: Mapping[str, str], baselines: Baselines
    ) -> "BoardVersion":
        """Takes the board's hash, the hash of its snapshots, and the baselines of its window."""
        require_format(key, fields.get("format"))
        stamp = Stamp.from_fields(fields)
        time = baselines.time_for(stamp)
        return cls(
            stamp,
            top=fields.get("top", "[]"),
            counts=fields.get("counts_24h", "[]"),
            baseline=snapshots.get(time or "", "[]"),
            compared_with=time,
            depth=baselines.depth,
            run=baselines.run,
            max_error=fields.get("max_error") or None,
        )

    def without(self, hidden: Set[str]) -> "BoardVersion":
        """Takes the items off the snapshot and the final too, so that closing up is no movement."""
        if not hidden:
            return self
        top, counts = without_hidden(self.top, self.counts, hidden)
        earlier = json.loads(self.baseline)
        record = self.track_record and TrackRecord.parse(self.track_record).without(hidden).to_json()
        if top == self.top and hidden.isdisjoint(earlier) and record == self.track_record:
            return self
        baseline = compact_json([item for item in earlier if item not in hidden])
        return replace(self, top=top, counts=counts, baseline=baseline, track_record=record)

    def items(self) -> list[str]:
        return [entry[1] for entry in json.loads(self.top)]

    @cached_property
    def tag(self) -> str:
        """Identifies the content, and is the same in every process that reads it."""
        identity = self.stamp.version, self.stamp.generated_at, self.compared_with, self.run
        texts = self.top, self.baseline, self.names, self.attributes, self.period or "", self.track_record
        return hashlib.sha256(f"{identity}{''.join(texts)}".encode()).hexdigest()[:16]

    @property
    def content(self) -> tuple[object, ...]:
        """Holds all that a reader sees of it but the times."""
        texts = self.top, self.counts, self.baseline, self.names, self.attributes, self.track_record
        return *texts, self.compared_with, self.period, self.max_error, self.stamp.layer

    @cached_property
    def total(self) -> int:
        return len(json.loads(self.top))

    @property
    def size(self) -> int:
        texts = self.top, self.counts, self.baseline, self.names, self.attributes, self.track_record
        return 1000 + sum(map(len, texts))

    def lines(self, start: int = 0, stop: int | None = None) -> list[Line]:
        before = {item: rank for rank, item in enumerate(json.loads(self.baseline), start=1)}
        counts = json.loads(self.counts)
        names = json.loads(self.names)
        attributes = parse_exactly(self.attributes)
        entries = json.loads(self.top)[start:stop]
        record = TrackRecord.parse(self.track_record) if self.track_record else None
        tenures = record.tenures(entries) if record else [UNKNOWN] * len(entries)
        lines = []
        for (rank, item, score, *_), tenure in zip(entries, tenures, strict=True):
            previous = before.get(item)
            count = counts[rank - 1] if rank <= len(counts) else None
            movement = _movement(rank, previous, self.depth)
            lines.append(
                Line(
                    rank,
                    item,
                    score,
                    movement,
                    previous,
                    count,
                    names.get(item),
                    attributes.get(item),
                    tenure,
                )
            )
        return lines

    def as_board(self, address: Address, *, has_periods: bool = False) -> Board:
        return Board(
            address.chart,
            address.window,
            address.dimensions,
            parse_entries(self.top),
            self.stamp,
            self.max_error,
            json.loads(self.names),
            parse_exactly(self.attributes),
            self.period,
            {line.item_id: line.tenure for line in self.lines()} if has_periods else None,
        )

    def find(self, item_id: str) -> Line | None:
        if json.dumps(item_id, ensure_ascii=False) not in self.top:
            return None
        rank = next((entry[0] for entry in json.loads(self.top) if entry[1] == item_id), None)
        return self.lines(rank - 1, rank)[0] if rank else None

    def matches(self, text: str) -> list[int]:
        """Returns the positions, from 0, of the entries whose id or name holds the text."""
        wanted = folded(text)
        names = json.loads(self.names)
        return [at for at, item in enumerate(self.items()) if is_match(wanted, item, names.get(item))]

    def packed(self) -> str:
        return base64.b64encode(zlib.compress(json.dumps(asdict(self)).encode(), 1)).decode()

    @classmethod
    def unpack(cls, packed: str) -> "BoardVersion":
        fields = json.loads(zlib.decompress(base64.b64decode(packed)))
        return cls(**fields | {"stamp": Stamp(**fields["stamp"])})
