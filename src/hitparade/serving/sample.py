"""A sample of the boards of the stream's latest tick. Taking it does not count as a read."""

import random
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import cast

from hitparade.config.model import Deployment, Segment
from hitparade.core.clock import SECOND, Instant, to_instant
from hitparade.serving.board import Entry, parse_entries
from hitparade.serving.connection import connect
from hitparade.serving.keys import Keys
from hitparade.serving.manifest import Manifest

_MOST_BOARDS = 100


@dataclass(frozen=True)
class LiveSample:
    as_of: Instant
    position: int
    boards: dict[tuple[Segment, str], list[Entry]]
    """By segment and window."""
    max_errors: dict[tuple[Segment, str], float]
    """By how much each says that its scores may be off."""
    boundary: int
    """The number of the run that the tick started from, or 0."""
    generated_at: Instant


def sample_live_boards(url: str, deployment: Deployment, generation: int) -> LiveSample | None:
    keys = Keys(deployment.name)
    manifest = Manifest.of(deployment)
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
    boards = {}
    errors = {}
    generated_at = 0
    for key, (version, top, error, generated) in zip(chosen, found, strict=True):
        if version == latest:
            chart, window, values = keys.parse_board(key)
            boards[Segment(chart, tuple(values)), window] = parse_entries(top)
            errors[Segment(chart, tuple(values)), window] = float(error or 0)
            generated_at = int(generated) * SECOND
    if not boards:
        return None
    _, time, position, boundary, _ = latest.split("-")
    as_of = to_instant(datetime.strptime(time, "%Y%m%d%H%M%S%f").replace(tzinfo=UTC))
    return LiveSample(as_of, int(position), boards, errors, int(boundary), generated_at)
