"""Samples the boards of the stream's latest tick. This does not count as a read."""

import random
from dataclasses import dataclass

from hitparade.config.chart import Segment
from hitparade.config.model import Deployment
from hitparade.core.clock import Instant
from hitparade.serving.baselines import Baselines
from hitparade.serving.board import Entry, boundary_of, parse_entries, position_of
from hitparade.serving.board_version import BoardVersion
from hitparade.serving.connection import connect
from hitparade.serving.index import BoardIndex
from hitparade.serving.keys import Keys
from hitparade.serving.manifest import Manifest
from hitparade.serving.plans import round_trip

_MOST_BOARDS = 100


@dataclass(frozen=True)
class LiveSample:
    as_of: Instant
    position: int
    boards: dict[tuple[Segment, str], list[Entry]]
    """Holds the entries by segment and window."""
    max_errors: dict[tuple[Segment, str], float]
    """Holds by how much each board says that its scores may be off."""
    boundary: int
    """This is the number of the batch run that the tick started from, or 0."""
    generated_at: Instant


def sample_live_boards(url: str, deployment: Deployment, generation: int) -> LiveSample | None:
    keys = Keys(deployment.name)
    manifest = Manifest.of(deployment)
    with connect(url) as client:
        known = [
            key for key in BoardIndex(client, keys).members() if manifest.describes(*keys.parse_board(key))
        ]
        stamps = round_trip(client, [("HMGET", key, "version", "layer") for key in known])
        versions = {
            key: version
            for key, (version, layer) in zip(known, stamps, strict=True)
            if layer == "live" and int(version.partition("-")[0]) == generation
        }
        latest = max(versions.values(), default="")
        of_tick = sorted(key for key, version in versions.items() if version == latest)
        chosen = random.Random(latest).sample(of_tick, min(len(of_tick), _MOST_BOARDS))
        hashes = round_trip(client, [("HGETALL", key) for key in chosen])
    boards = {}
    errors = {}
    stamp = None
    for key, fields in zip(chosen, hashes, strict=True):
        if fields.get("version") == latest:
            chart, window, values = keys.parse_board(key)
            name = Segment(chart, tuple(values)), window
            board = BoardVersion.decode(key, fields, {}, Baselines())
            boards[name] = parse_entries(board.top)
            errors[name] = float(board.max_error or 0)
            stamp = board.stamp
    if stamp is None:
        return None
    return LiveSample(
        stamp.as_of, position_of(latest), boards, errors, boundary_of(latest), stamp.generated_at
    )
