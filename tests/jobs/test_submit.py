import os
import subprocess
import sys
from pathlib import Path

import pyspark
import pytest

from hitparade.jobs import hourly as hourly_job
from hitparade.runtime.downloads.jars import class_path, spark_connectors
from support.site import NOON, iso, sale

pytestmark = pytest.mark.release


def test_the_job_runs_under_spark_submit(site):
    site.load([sale(1, "a", 1)])
    command = [Path(pyspark.__file__).parent / "bin" / "spark-submit", "--master", "local[2]"]
    command += ["--driver-class-path", class_path(spark_connectors()), "--conf", "spark.ui.enabled=false"]
    command += [
        "--conf",
        "spark.sql.shuffle.partitions=2",
        "--conf",
        "spark.databricks.delta.snapshotPartitions=1",
    ]
    command += ["--driver-java-options", "-XX:TieredStopAtLevel=1"]
    command += [hourly_job.__file__, "-c", site.config, "--as-of", iso(NOON)]
    environment = os.environ | {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
    result = subprocess.run(
        command, env=environment, cwd=site.folder, capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, (result.stdout + result.stderr)[-2000:]
    assert site.scores() == {"a": 1}
