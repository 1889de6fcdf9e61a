"""Holds what every step of a batch run needs."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass

from pyspark.sql import DataFrame, SparkSession

from hitparade.config.model import Deployment
from hitparade.core.clock import Instant
from hitparade.lake.frames import read_table
from hitparade.lake.log import EventLog
from hitparade.lake.revisions import read_log, rules_at
from hitparade.lake.sealed import read_sealed
from hitparade.lake.tables import Lake
from hitparade.ranking.item_rules import ItemRules
from hitparade.ranking.standings import Standings
from hitparade.schemas.marks import Revision


@dataclass(frozen=True)
class Job:
    spark: SparkSession
    lake: Lake
    report: Callable[[str], None]
    """This tells the user how far the run is."""
    force: bool = False
    redefines_finals: bool = False
    """If set, a period that has closed is made again under today's definition and catalog."""

    @property
    def deployment(self) -> Deployment:
        return self.lake.deployment

    @property
    def log(self) -> EventLog:
        return EventLog(self.spark, self.lake)

    def turn(self) -> AbstractContextManager[None]:
        return self.lake.lock("batch", "Another batch run")

    def read(self, table: str, version: int | None = None) -> DataFrame:
        return read_table(self.spark, self.lake, table, version)

    def events(self, revision: Revision) -> DataFrame:
        return read_log(self.spark, self.lake, revision)

    def rules(self, revision: Revision, as_of: Instant) -> ItemRules | None:
        return rules_at(self.spark, self.lake, revision, as_of)

    def sealed(self, as_of: Instant) -> Standings | None:
        return read_sealed(self.spark, self.lake, self.deployment, as_of)
