"""Takes erased people out of Redis, where publishing the corrected boards does not."""

import json
import time
from collections.abc import Iterable
from typing import Any

from hitparade.batch.job import Job
from hitparade.config.model import ALL, Deployment
from hitparade.core.clock import SECOND, Instant
from hitparade.lake.erased import ranks_people
from hitparade.lake.people import Erased, erased_in, id_hash, mentioning_fields
from hitparade.lake.tables import Lake
from hitparade.serving.amendments import publish_amendments
from hitparade.serving.board import Stamp
from hitparade.serving.board_version import BoardVersion
from hitparade.serving.connection import connect
from hitparade.serving.finals.publishing import publish_finals
from hitparade.serving.finals.tenure import TrackRecord
from hitparade.serving.keys import Keys
from hitparade.serving.movement import publish_snapshots

_SCAN = 10_000
_MOST_ROUNDS = 3


def await_stream(lake: Lake, url: str) -> bool:
    """Waits for a whole tick that begins after this call. Returns False if no stream runs, or it is stuck."""
    deadline = time.monotonic() + 2 * lake.deployment.stream.fresh_for / SECOND
    versions = set()
    while lake.is_locked("stream") and time.monotonic() < deadline:
        versions.add(stamp.version if (stamp := _last_stamp(lake, url, "live")) else "")
        if len(versions) > 2:  # These are the last tick, the one under way, and the next.
            return True
        time.sleep(0.2)
    return False


def later_boards_time(lake: Lake, url: str) -> Instant | None:
    """Returns the time of the live boards, if they outrank those of the last batch run."""
    live, exact = (_last_stamp(lake, url, layer) for layer in ("live", "exact"))
    return live.as_of if live and not (exact and exact.version > live.version) else None


def erase_published(job: Job, url: str, erasing: Erased) -> None:
    """Call this once the lake no longer has the people."""
    lake = job.lake
    keys = Keys(job.deployment.name)
    with lake.lock("names"):  # A publication of the names that is under way may be of the old catalog.
        pass
    publish_amendments(lake, url)
    # A tick may have read the finals while the lake had the people.
    publish_finals(job.spark, lake, url, anew=True)
    listed = {
        each for field, own in erasing.items() if field == "item_id" or ranks_people(lake) for each in own
    }
    with connect(url) as client:
        if listed or set(job.deployment.people) & set(job.deployment.dimensions):
            with lake.lock("seam"):
                client.delete(keys.snapshot_times)  # This has the earlier snapshot published again too.
                publish_snapshots(job.spark, lake, url)
        for _ in range(_MOST_ROUNDS):  # A tick that is under way may write an emptied board once more.
            if not (_drop_boards(client, job.deployment, erasing) and await_stream(lake, url)):
                break
        _drop_pinned(client, job.deployment, erasing, listed)


def _last_stamp(lake: Lake, url: str, layer: str) -> Stamp | None:
    with connect(url) as client:
        fields: Any = client.hgetall(Keys(lake.deployment.name).last_publication(layer))
    return Stamp.from_fields(fields) if fields else None


def _their_boards(board_keys: Iterable[str], deployment: Deployment, erasing: Erased) -> set[str]:
    """Returns the boards that have an erased person as the value of a dimension."""
    fields = (deployment.fields["user_id"], *mentioning_fields(deployment))
    hashes = {field.name: erased_in(field, erasing) for field in fields}
    keys = Keys(deployment.name)

    def is_theirs(key: str) -> bool:
        chart, _, values = keys.parse_board(key)
        segments = zip(
            deployment.charts[chart].by if chart in deployment.charts else (), values, strict=False
        )
        return any(value != ALL and id_hash(value) in hashes.get(name, ()) for name, value in segments)

    return set(filter(is_theirs, board_keys))


def _drop_boards(client: Any, deployment: Deployment, erasing: Erased) -> bool:
    """Returns whether any board had to be dropped."""
    keys = Keys(deployment.name)
    published = _their_boards(client.sscan_iter(keys.index, count=_SCAN), deployment, erasing)
    read = [*client.sscan_iter(keys.reads, count=_SCAN), *client.zrange(keys.heat, 0, -1)]
    for key in published | _their_boards(read, deployment, erasing):
        client.srem(keys.reads, key)
        client.zrem(keys.heat, key)
        client.delete(keys.snapshots(key))
        client.delete(key)
        client.srem(keys.index, key)  # This comes last, so that a rerun finds the board.
    return bool(published)


def _drop_pinned(client: Any, deployment: Deployment, erasing: Erased, items: set[str]) -> None:
    """Drops the copies that the service keeps of boards that are being paged. `items` are hashes."""
    for key in client.scan_iter(f"{deployment.name}:pinned:*", count=_SCAN):
        version = BoardVersion.unpack(packed) if (packed := client.get(key)) else None
        lists_them = version and items and any(id_hash(item) in items for item in _listed(version))
        may_name_them = version and version.attributes != "{}"
        if (
            lists_them
            or may_name_them
            or _their_boards([Keys(deployment.name).board_of(key)], deployment, erasing)
        ):
            client.delete(key)


def _listed(board_version: BoardVersion) -> list[str]:
    record = TrackRecord.parse(board_version.track_record) if board_version.track_record else None
    earlier = [*json.loads(board_version.baseline), *((*record.last, *record.careers) if record else ())]
    return [*board_version.items(), *filter(None, earlier)]
