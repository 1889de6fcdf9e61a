"""A sample of the boards of the stream's latest tick. Taking it does not count as a read."""

import random
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import cast

from hitparade.boards.board import Entry, parse_entries
from hitparade.boards.connection import connect
from hitparade.boards.keys import Keys
from hitparade.boards.manifest import Manifest
from hitparade.clock import SECOND, Instant, to_instant
from hitparade.config.model import Deployment, Place

_MOST_BOARDS = 100


@dataclass(frozen=True)
class LiveSample:
    as_of: Instant
    position: int
    boards: dict[tuple[Place, str], list[Entry]]
    """By place and window."""
    max_errors: dict[tuple[Place, str], float]
    """By how much each says that its scores may be off."""
    seam: int
    """The number of the run that the tick started from, or 0."""
    generated_at: Instant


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
            pipeline.hmget(key, "version", "top", "max_error", "generated_at")
        found = cast(list[list[str]], pipeline.execute())
    boards, errors, generated_at = {}, {}, 0
    for key, (version, top, error, generated) in zip(chosen, found, strict=True):
        if version == latest:
            chart, window, values = keys.parse_board(key)
            boards[Place(chart, tuple(values)), window] = parse_entries(top)
            errors[Place(chart, tuple(values)), window] = float(error or 0)
            generated_at = int(generated) * SECOND
    if not boards:
        return None
    _, time, position, seam, _ = latest.split("-")
    as_of = to_instant(datetime.strptime(time, "%Y%m%d%H%M%S%f").replace(tzinfo=UTC))
    return LiveSample(as_of, int(position), boards, errors, int(seam), generated_at)
