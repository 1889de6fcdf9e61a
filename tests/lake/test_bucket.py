"""The stream's intake on a lake in a bucket. The executors get their keys from the driver."""

import pytest

from hitparade.batch.upkeep.vacuum import vacuum_table
from hitparade.core.clock import DAY
from hitparade.core.folders import parse_folder
from hitparade.lake import commit_log
from hitparade.lake.head import noted_head
from hitparade.lake.tables import Lake
from hitparade.runtime.spark.session import use_deployment
from hitparade.streaming import tidying
from hitparade.streaming.intake import Intake
from support.s3 import s3_bucket
from support.site import sale
from support.topics import produce

pytestmark = pytest.mark.release


def test_executors_write_and_merge_files_in_a_bucket(site, spark, monkeypatch):
    monkeypatch.setitem(spark.sparkContext.environment, "AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setattr(commit_log, "CHECKPOINT_EVERY", 2)
    monkeypatch.setattr(commit_log, "KEPT_VERSIONS", 0)
    monkeypatch.setattr(tidying, "FEWEST_FILES", 2)
    use_deployment(spark, site.deployment)
    with s3_bucket(site.folder, monkeypatch) as url:
        lake = Lake(parse_folder(url, "the lake") / site.name, site.deployment)
        for number in range(3):
            produce(site, sale(number, "a", 1), sale(f"bad{number}", "a", "lots"))
            Intake(spark, lake, site.broker).start(site.folder / "checkpoint", once=True, accept_gap=False)
        for table in commit_log.STREAMED_TABLES:
            tidying.Tidier(spark, lake).tidy(table)
            assert sorted(row["log_position"] for row in lake.rows(table)) == [1, 2, 3]
            assert (len(lake.files(table)), len(commit_log.removed_since(lake, table, 0))) == (1, 3)
            assert (vacuum_table(lake, table, DAY, None), vacuum_table(lake, table, 0, None) > 0) == (0, True)
        assert sum(noted_head(lake).offsets.values()) == 6
