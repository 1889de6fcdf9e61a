"""Takes erased people out of moderators' decisions, which keep their numbers and their effect."""

from collections.abc import Callable
from typing import Any, TypeAlias

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from hitparade.batch.job import Job
from hitparade.lake.erased import IS_ERASED, reached_events
from hitparade.lake.moderation import hashed_field, read_moderation
from hitparade.lake.people import ERASABLE, Erased, id_hash, logged_event_id, without_ids
from hitparade.lake.tables import Lake
from hitparade.ranking.columns import id_table

_Row: TypeAlias = dict[str, Any]


def follow_renamed_events(job: Job, erasing: Erased) -> None:
    """A void or an approval must still find an event whose id has got a stand-in."""
    if (decided := _decided_events(job)) is None:
        return
    log = job.log.read().join(decided, "event_id", "left_semi").withColumn("_was", F.col("event_id"))
    pairs = reached_events(log, erasing, job.lake).select("_was", "event_id").collect()
    renamed: dict[str, str] = dict(map(tuple, pairs))

    def followed(row: _Row) -> _Row:
        if row["field"] != "event_id":
            return row
        # The event may have been sealed, or may never have come.
        return row | {"id": renamed.get(row["id"]) or logged_event_id(row["id"], erasing, job.deployment)}

    _change(job.lake, followed)


def forget_people(job: Job, erasing: Erased) -> None:
    """Decisions on the person or their events lose the id and the reason. Other reasons get a stand-in."""
    own_events: set[str] = set()
    if (decided := _decided_events(job)) is not None:
        own = reached_events(job.log.read(), erasing, job.lake).where(IS_ERASED).select("event_id")
        own_events = {event_id for (event_id,) in own.join(decided, "event_id", "left_semi").collect()}
    hashes = {each for field, until in erasing.items() if field != "event_id" for each in until}
    texts = {text for each in read_moderation(job.lake).decisions for text in (each.who, each.why)}
    cleaned = {text: without_ids(text, hashes) for text in texts}

    def forgotten(row: _Row) -> _Row:
        field = row["field"]
        name = row["id"]
        row = row | {column: cleaned.get(row[column], row[column]) for column in ("who", "why")}
        is_person = field in ERASABLE and id_hash(name) in erasing.get(field, ())
        if is_person or (field == "event_id" and name in own_events):
            return row | {"field": hashed_field(field), "id": id_hash(name), "why": "erased"}
        return row

    _change(job.lake, forgotten)


def _decided_events(job: Job) -> DataFrame | None:
    ids = {each.id for each in read_moderation(job.lake).decisions if each.field == "event_id"}
    return id_table(job.spark, "event_id", ids) if ids else None


def _change(lake: Lake, change: Callable[[_Row], _Row]) -> None:
    with lake.lock("moderation"):
        rows = lake.rows("moderation")
        if (changed := list(map(change, rows))) != rows:
            lake.add_rows("moderation", changed, replacing="decision > 0")
