"""A sample of the boards of the stream's latest tick. Taking it does not count as a read."""

import random
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import cast

from hitparade.boards.board import Entry, parse_entries
from hitparade.boards.connection import connect
from hitparade.boards.keys import Keys
from hitparade.boards.manifest import Manifest
from hitparade.clock import Instant, to_instant
from hitparade.config.model import Deployment, Place

_MOST_BOARDS = 100


@dataclass(frozen=True)
class LiveSample:
    as_of: Instant
    position: int
    boards: dict[tuple[Place, str], list[Entry]]
    """By place and window."""


def sample_live_boards(url: str, deployment: Deployment, generation: int) -> LiveSample | None:
    keys, manifest = Keys(deployment.name), Manifest.of(deployment)
    with connect(url) as client:
        known = [
            key
            for key in set(client.sscan_iter(keys.index, count=10_000))
            if manifest.describes(*keys.parse_board(key))
        ]
        pipeline = client.pipeline(transaction=False)
        for key in known:
            pipeline.hmget(key, "version", "layer")
        versions = {
            key: version
            for key, (version, layer) in zip(known, pipeline.execute(), strict=True)
            if layer == "live" and int(version.partition("-")[0]) == generation
        }
        latest = max(versions.values(), default="")
        of_tick = sorted(key for key, version in versions.items() if version == latest)
        chosen = random.Random(latest).sample(of_tick, min(len(of_tick), _MOST_BOARDS))
        for key in chosen:
            pipeline.hmget(key, "version", "top")
        found = cast(list[list[str]], pipeline.execute())
    boards = {}
    for key, (version, top) in zip(chosen, found, strict=True):
        if version == latest:
            chart, window, values = keys.parse_board(key)
            boards[Place(chart, tuple(values)), window] = parse_entries(top)
    if not boards:
        return None
    _, time, position, *_ = latest.split("-")
    as_of = to_instant(datetime.strptime(time, "%Y%m%d%H%M%S%f").replace(tzinfo=UTC))
    return LiveSample(as_of, int(position), boards)
