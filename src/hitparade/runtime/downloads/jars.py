"""Fetches Spark's connectors and the Kafka broker, with the Ivy that PySpark ships."""

import hashlib
import os
import subprocess
import tempfile
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit
from xml.etree.ElementTree import Element, ElementTree, SubElement

from hitparade.config.model import Deployment
from hitparade.core.errors import HitparadeError
from hitparade.core.folders import S3Folder
from hitparade.runtime.downloads.cache import cached
from hitparade.runtime.downloads.programs import java

# Named one by one: their full dependency tree is four times the size, and has a Jackson older than Spark's.
_CONNECTORS = (
    "io.delta:delta-spark_4.1_2.13:4.4.1",
    "io.delta:delta-storage:4.4.1",
    "io.delta:delta-kernel-api:4.4.1",
    "io.delta:delta-kernel-defaults:4.4.1",
    "io.delta:delta-kernel-unitycatalog:4.4.1",
    "io.unitycatalog:unitycatalog-client:0.6.0",
    "io.unitycatalog:unitycatalog-hadoop:0.6.0",
    "org.apache.spark:spark-sql-kafka-0-10_2.13:4.1.4",
    "org.apache.spark:spark-token-provider-kafka-0-10_2.13:4.1.4",
    "org.apache.kafka:kafka-clients:3.9.1",
    "org.apache.commons:commons-pool2:2.12.1",
)
_S3 = ("org.apache.hadoop:hadoop-aws:3.4.2",)  # This matches the Hadoop that PySpark ships.
_BROKER = (
    "org.apache.kafka:kafka_2.13:4.3.2",
    "org.apache.logging.log4j:log4j-slf4j-impl:2.25.5",  # Without it, the broker logs nothing.
)


def spark_connectors() -> list[Path]:
    return _jars("connectors", "Spark's Delta and Kafka connectors", _CONNECTORS, transitive=False)


def s3_connector() -> list[Path]:
    return _jars("s3", "Hadoop's S3 connector, 600 MB", _S3, transitive=True)


def reaches_s3(deployment: Deployment, lake: object) -> bool:
    """Says whether Spark needs the S3 connector: for the lake, or for a table that is the source."""
    return any(isinstance(each, S3Folder) for each in (lake, deployment.source and deployment.source.table))


def kafka_broker() -> list[Path]:
    return _jars("kafka", "the Kafka broker", _BROKER, transitive=True)


def class_path(jars: list[Path]) -> str:
    return os.pathsep.join(map(str, jars))


def _jars(name: str, what: str, coordinates: tuple[str, ...], *, transitive: bool) -> list[Path]:
    def fetch(folder: Path, report: Callable[[str], None]) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            _write_settings(Path(scratch))
            _write_module(Path(scratch), coordinates, transitive)
            _retrieve(Path(scratch), folder, what, report)

    contents = hashlib.sha256(" ".join(coordinates).encode()).hexdigest()[:8]
    return sorted(cached(f"{name}-{contents}", what, fetch).glob("*.jar"))


def _write_settings(scratch: Path) -> None:
    settings = Element("ivysettings")
    SubElement(settings, "settings", defaultResolver="central")
    SubElement(settings, "caches", defaultCacheDir=str(scratch / "cache"))
    central = SubElement(SubElement(settings, "resolvers"), "ibiblio", name="central", m2compatible="true")
    if mirror := os.environ.get("HITPARADE_MAVEN_MIRROR"):
        central.set("root", mirror)
    ElementTree(settings).write(scratch / "settings.xml")


def _write_module(scratch: Path, coordinates: tuple[str, ...], transitive: bool) -> None:
    module = Element("ivy-module", version="2.0")
    SubElement(module, "info", organisation="hitparade", module="jars")
    dependencies = SubElement(module, "dependencies")
    for coordinate in coordinates:
        attributes = dict(zip(("org", "name", "rev"), coordinate.split(":"), strict=True))
        attributes |= {"conf": "default->default", "transitive": str(transitive).lower()}
        SubElement(dependencies, "dependency", attributes)
    ElementTree(module).write(scratch / "ivy.xml")


def _retrieve(scratch: Path, folder: Path, what: str, report: Callable[[str], None]) -> None:
    pyspark = find_spec("pyspark")
    assert pyspark
    assert pyspark.origin
    ivy = next(Path(pyspark.origin).parent.glob("jars/ivy-*.jar"))
    command: list[str | Path] = [java(), *_proxy_options(), "-jar", ivy, "-settings", "settings.xml"]
    command += ["-ivy", "ivy.xml", "-types", "jar", "bundle"]
    command += ["-retrieve", folder / "[artifact]-[revision](-[classifier]).[ext]"]
    output = []
    with subprocess.Popen(
        command, cwd=scratch, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as child:
        assert child.stdout
        for line in child.stdout:
            output.append(line)
            if line.lstrip().startswith(("found ", "downloading ")):
                report(line.split()[1].rsplit("/", 1)[-1])
    if child.returncode or not any(folder.glob("*.jar")):
        log = Path(f"{folder}.log")
        log.write_text("".join(output))
        raise HitparadeError(
            f"Could not download {what} from Maven Central (details in {log}). Check the network and "
            "run the command again, or set HITPARADE_MAVEN_MIRROR to the URL of a Maven repository."
        )


def _proxy_options() -> list[str]:
    """Java ignores HTTPS_PROXY."""
    proxy = urlsplit(os.environ.get("HTTPS_PROXY") or os.environ.get("https_proxy") or "")
    if not proxy.hostname:
        return []
    return [f"-Dhttps.proxyHost={proxy.hostname}", f"-Dhttps.proxyPort={proxy.port or 80}"]
