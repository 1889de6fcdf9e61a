"""Spells and writes the entries of a DataFrame, on the executors."""

from collections.abc import Collection, Iterator, Mapping
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from hitparade.config.chart import Chart
from hitparade.config.model import Deployment
from hitparade.core.errors import UnavailableError
from hitparade.events.arrays import gathered
from hitparade.ranking.entries import LEADERBOARD
from hitparade.schemas.tables import SCORE, SHOWN
from hitparade.serving.connection import connect
from hitparade.serving.leaderboards.layout import LeaderboardKeys
from hitparade.serving.leaderboards.texts import entry_texts
from hitparade.serving.leaderboards.writer import ENTRIES_AT_ONCE, write_leaderboards

ENTRY = "_entry"


def spell_entries(merged: DataFrame, deployment: Deployment, hidden: Collection[str]) -> DataFrame:
    """Returns each row's leaderboard, item and entry. The entry is null if the item has none."""
    set_at = F.coalesce(F.unix_micros("ts"), F.lit(0)).alias("set_at")
    rows = merged.select("chart", LEADERBOARD, "item_id", F.col("_value").cast(SCORE), set_at, SHOWN)
    spell = partial(_spell, dict(deployment.charts), pa.array(list(hidden), pa.string()))
    return rows.mapInArrow(spell, f"{LEADERBOARD} binary, item_id string, {ENTRY} string")


def write_entries(
    entries: DataFrame, leaderboards: Mapping[bytes, LeaderboardKeys], url: str, *, is_new: bool
) -> int:
    """Returns how many of them differed from what Redis held. Those of other leaderboards are skipped."""
    write = partial(_write, leaderboards, url, is_new)
    outcomes = entries.mapInArrow(write, "changed long, trouble string").collect()
    for _, trouble in outcomes:
        if trouble:
            raise UnavailableError(trouble)
    return sum(changed for changed, _ in outcomes)


def _spell(
    charts: Mapping[str, Chart], hidden: pa.Array, batches: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        for name in pc.unique(batch["chart"]).to_pylist():
            rows = batch.filter(pc.equal(batch["chart"], name))
            is_hidden = pc.is_in(rows["item_id"], hidden).to_numpy(zero_copy_only=False)
            shown = rows[SHOWN] if charts[name].event_fields else None
            texts = entry_texts(charts[name], rows["_value"], rows["set_at"].to_numpy(), is_hidden, shown)
            yield rows.select([LEADERBOARD, "item_id"]).append_column(ENTRY, texts)


def _write(
    leaderboards: Mapping[bytes, LeaderboardKeys], url: str, is_new: bool, batches: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    changed = 0
    trouble = ""
    try:
        with connect(url) as client:
            for rows in gathered(batches, ENTRIES_AT_ONCE):
                known = [key for key in pc.unique(rows[LEADERBOARD]).to_pylist() if key in leaderboards]
                owners = pc.index_in(rows[LEADERBOARD], pa.array(known, pa.binary()))
                own = rows.filter(owners.is_valid())
                changed += write_leaderboards(
                    client,
                    [leaderboards[key] for key in known],
                    owners.drop_null().to_numpy().astype(np.int64),
                    own["item_id"],
                    own[ENTRY],
                    is_new=is_new,
                )
    except UnavailableError as error:
        trouble = str(error)  # If it were raised here, it would reach the driver as a page of Java.
    yield pa.record_batch({"changed": [changed], "trouble": [trouble]})
