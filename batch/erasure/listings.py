"""Takes erased people out of the tables that list items and boards. Each step can be repeated."""

from collections.abc import Mapping
from dataclasses import replace

from pyspark.sql import Column
from pyspark.sql import functions as F

from hitparade.batch.erasure.history import CATALOG_TABLES, close_history
from hitparade.batch.job import Job
from hitparade.core.clock import Instant
from hitparade.lake.erased import (
    board_mentions,
    has_hash,
    is_theirs,
    ranks_people,
    reached_standings,
    standings_after,
)
from hitparade.lake.frames import changing, read_stored, save
from hitparade.lake.people import ERASABLE, Erased, id_hash
from hitparade.lake.seals import read_seal, record_seal
from hitparade.ranking.columns import any_of

_LISTING_TABLES = ("snapshots", "restatements", "withheld", "totals", "day_totals")


def erase_catalog(job: Job, erasing: Erased) -> None:
    """Whatever the latest version holds, an earlier one may name the person."""
    if job.lake.identity("catalog") and "user_id" in erasing and ranks_people(job.lake):
        erasing = {
            **erasing,
            "item_id": {**_never_items(job, erasing["user_id"]), **erasing.get("item_id", {})},
        }
    with job.lake.lock("catalog"):
        for table in filter(job.lake.identity, CATALOG_TABLES):
            _erase_rows(job, table, erasing)
            close_history(job.lake, table)


def _never_items(job: Job, users: Mapping[str, Instant]) -> dict[str, Instant]:
    """The catalog may name the people whom a chart ranks. A track that shares a number with one must stay."""
    items = job.log.read().where(has_hash("item_id", users)).select("item_id").distinct().collect()
    taken = {id_hash(item) for (item,) in items}
    return {user: until for user, until in users.items() if user not in taken}


def erase_listings(job: Job, erasing: Erased) -> list[str]:
    """Past snapshots keep a gap where an item stood. Returns the tables that may have named the person."""
    return [table for table in filter(job.lake.identity, _LISTING_TABLES) if _erase_rows(job, table, erasing)]


def erase_sealed(job: Job, erasing: Erased) -> None:
    if seal := read_seal(job.lake):
        rows = read_stored(job.spark, job.lake, "sealed", seal.version)
        if not reached_standings(rows, erasing, job.lake).isEmpty():
            writer = standings_after(rows, erasing, job.lake).write.format("delta").mode("overwrite")
            save(writer.option("overwriteSchema", True), job.lake, "sealed")
            record_seal(job.lake, replace(seal, version=job.lake.open("sealed").version()))


def _erase_rows(job: Job, table: str, erasing: Erased) -> bool:
    """Returns False if the table has no column in which the person could be."""
    types = dict(read_stored(job.spark, job.lake, table).dtypes)
    has_column = any(name in types and name in erasing for name in ERASABLE)
    if may_be_theirs := has_column or ("chart" in types and ranks_people(job.lake)):
        with changing(job.spark, job.lake, table) as stored:
            stored.delete(is_theirs(types, erasing, job.lake))
    if mentions := board_mentions(types, erasing, job.lake):
        values: dict[str, str | Column] = {
            name: F.when(is_named, stand_in.cast(types[name])).otherwise(F.col(name))
            for name, (is_named, stand_in) in mentions.items()
        }
        with changing(job.spark, job.lake, table) as stored:
            stored.update(any_of(is_named for is_named, _ in mentions.values()), values)
    return may_be_theirs or bool(mentions)
