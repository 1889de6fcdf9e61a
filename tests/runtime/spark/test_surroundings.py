"""A Spark that is not hitparade's own: under a Hadoop configuration, remote, or of another version."""

import os
import subprocess
import sys

import pytest

from hitparade import InputError
from hitparade.runtime.spark.versions import require_usable_session
from support.site import NOON, iso, sale

HADOOP = """<configuration>
<property><name>fs.defaultFS</name><value>viewfs://elsewhere/</value></property>
<property><name>fs.viewfs.mounttable.elsewhere.linkFallback</name><value>file://{root}</value></property>
</configuration>"""


@pytest.mark.slow
def test_no_path_goes_to_hadoops_default_file_system(site, monkeypatch):
    (root := site.folder / "hdfs").mkdir()
    site.file(HADOOP.format(root=root), "core-site.xml")
    site.send([sale(1, "a", 1)])
    script = (
        "import sys; from hitparade.cli.main import main; from hitparade.config.loader import load_deployment"
    )
    script += """
from hitparade.runtime.spark.session import spark_for
with spark_for(load_deployment(sys.argv[1]), lake=True, small=True, lasting=True) as spark:
    assert spark._jsc.hadoopConfiguration().get("fs.defaultFS") == "viewfs://elsewhere/"
    for words in sys.argv[2:]:
        assert main([*words.split(), "-c", sys.argv[1]]) == 0
"""
    commands = [f"load {site.file([sale(2, 'b', 2)])}", "stream --once", f"batch hourly --as-of {iso(NOON)}"]
    variables = os.environ | {"HADOOP_CONF_DIR": str(site.folder)}
    done = subprocess.run(
        [sys.executable, "-c", script, site.config, *commands], env=variables, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()[-3000:]
    assert (site.scores(), list(root.iterdir())) == ({"b": 2, "a": 1}, [])
    assert (site.home.checkpoint(site.name) / "spark" / "offsets").is_dir()


@pytest.mark.parametrize(
    ("package", "message"),
    [
        ("pyspark-client 4.3.0", "pyspark-client 4.3.0, which is"),
        ("pyspark 3.5.1", "PySpark is version 3.5.1"),
    ],
)
def test_another_pyspark_is_refused_by_name(offline, monkeypatch, package, message):
    name, version = package.split()
    (record := offline.folder / f"{name.replace('-', '_')}-{version}.dist-info").mkdir()
    (record / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
    monkeypatch.syspath_prepend(offline.folder)
    status, _, error = offline.attempt("rank", offline.file([sale(1, "a", 1)]))
    assert (status, message in error) == (2, True), error


def test_spark_connect_is_refused_by_name(offline, monkeypatch):
    monkeypatch.setenv("SPARK_REMOTE", "local")
    assert "Spark Connect" in offline.attempt("rank", offline.file([sale(1, "a", 1)])).err


def test_a_cluster_of_another_version_is_refused_by_name(spark, monkeypatch):
    require_usable_session(spark)
    monkeypatch.setattr("hitparade.runtime.spark.versions.SERIES", "4.0")
    with pytest.raises(InputError, match=f"This Spark is version {spark.version}"):
        require_usable_session(spark)
