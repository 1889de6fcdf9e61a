"""Starts Spark: on loopback, with its log in a file, and as fast as the size of the job allows."""

import logging
import os
import signal
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import psutil
from py4j.protocol import Py4JError
from pyspark import SparkConf, SparkContext
from pyspark.errors import PySparkException
from pyspark.java_gateway import launch_gateway
from pyspark.logger import PySparkLogger
from pyspark.sql import SparkSession

from hitparade.config.loader import CONF
from hitparade.config.model import Deployment
from hitparade.core.console import progress
from hitparade.core.errors import HitparadeError
from hitparade.core.folders import Folder, spark_url
from hitparade.core.s3 import s3_spark_settings
from hitparade.ranking.expressions import check_expressions
from hitparade.ranking.pinning import SMALL_JOB
from hitparade.runtime.downloads.jars import class_path, reaches_s3, s3_connector, spark_connectors
from hitparade.runtime.downloads.programs import java_home
from hitparade.runtime.spark.archive import ClassArchive
from hitparade.runtime.spark.failures import root_cause
from hitparade.runtime.spark.sharing import give_way, heap_gigabytes
from hitparade.runtime.spark.slots import local_cores, with_background_slots
from hitparade.runtime.spark.versions import require_usable_installation, require_usable_session
from hitparade.runtime.spark.warm_up import warm_up

SMALL_JOB_BYTES = 20_000_000

_DELTA = {
    "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
}
_FAIR = {"spark.scheduler.mode": "FAIR"}  # A tick's tasks must not queue behind all of a recount's.
# A stream's state is outside the JVM, which would otherwise grow into the memory that the state needs.
_STREAM = {"spark.driver.memory": "2500m"}
# The results depend on these, so they are set on every session, a cluster's too.
_SEMANTICS = {
    "spark.sql.ansi.enabled": "true",
    "spark.sql.caseSensitive": "false",
    "spark.sql.mapKeyDedupPolicy": "LAST_WIN",
    "spark.sql.legacy.timeParserPolicy": "CORRECTED",
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
    "spark.sql.parquet.datetimeRebaseModeInWrite": "CORRECTED",
    "spark.sql.icu.caseMappings.enabled": "false",  # ICU takes seconds to load, for the same lower case
    # Delta takes an old version's files for vacuumed. Our own vacuum spares the versions that are in use.
    "spark.databricks.delta.vacuum.enforceTimeTravelWithinDeletedFileRetentionDuration": "false",
}


@contextmanager
def spark_for(
    deployment: Deployment, *, lake: bool | Folder, small: bool, lasting: bool = False
) -> Iterator[SparkSession]:
    """Yields a session that is ready for the deployment. A failure in it becomes one message.

    `lake` asks for the connectors, and a folder for those that it needs. `small` trades peak speed for a
    quick start. A `lasting` job, which a user stops, does not delay its exit to save a class archive, and has
    slots for background work.
    """
    require_usable_installation()
    has_s3 = bool(lake) and reaches_s3(deployment, lake)
    settings = {**(s3_spark_settings() if has_s3 else {}), **deployment.spark}
    if _is_submitted():
        spark = _submitted_session(settings)
        use_deployment(spark, deployment)
        yield spark
        return
    with local_spark(settings, lake=bool(lake), has_s3=has_s3, small=small, lasting=lasting) as spark:
        use_deployment(spark, deployment)
        yield spark


def may_be_on_cluster(deployment: Deployment) -> bool:
    """Says, before Spark starts, whether the executors may be on other machines."""
    if context := SparkContext._active_spark_context:
        return not str(context.master).startswith("local")
    return _is_submitted() or not deployment.spark.get("spark.master", "local").startswith("local")


def _is_submitted() -> bool:
    return "PYSPARK_GATEWAY_PORT" in os.environ or bool(SparkContext._active_spark_context)


def use_deployment(spark: SparkSession, deployment: Deployment) -> None:
    for name, value in _semantics(deployment).items():
        spark.conf.set(name, value)
    check_expressions(spark, deployment)


@contextmanager
def borrowed(spark: SparkSession, deployment: Deployment) -> Iterator[SparkSession]:
    """Makes a user's own session ready for the deployment, and gives it its settings back afterwards."""
    require_usable_session(spark)
    before = {name: spark.conf.get(name, None) for name in _semantics(deployment)}
    try:
        use_deployment(spark, deployment)
        yield spark
    finally:
        for name, value in before.items():
            if value is None:
                spark.conf.unset(name)
            else:
                spark.conf.set(name, value)


def _semantics(deployment: Deployment) -> dict[str, str]:
    return {**_SEMANTICS, "spark.sql.session.timeZone": deployment.timezone}


def _submitted_session(overrides: Mapping[str, str]) -> SparkSession:
    """spark-submit has chosen the master, the jars and the logging."""
    settings: dict[str, Any] = {**_DELTA, **_FAIR, **overrides}
    spark = SparkSession.getActiveSession() or SparkSession.builder.config(map=settings).getOrCreate()
    require_usable_session(spark)
    return spark


@contextmanager
def local_spark(
    overrides: Mapping[str, str], *, lake: bool, small: bool, lasting: bool, has_s3: bool = False
) -> Iterator[SparkSession]:
    jars = [*(spark_connectors() if lake else []), *(s3_connector() if has_s3 else [])]
    archive = ClassArchive(java_home(), jars, may_save=small and not lasting)
    logs = os.environ.get("LOGS_DIRECTORY")  # systemd sets this, and empties a unit's /tmp when it ends.
    descriptor, log_path = tempfile.mkstemp(prefix="hitparade-spark-", suffix=".log", dir=logs)
    keep_log = False
    with os.fdopen(descriptor, "w") as log, tempfile.TemporaryDirectory(prefix="hitparade-") as scratch:
        settings = _local_settings(jars, Path(scratch), small) | dict(overrides)
        if lasting and not small:
            settings = settings | _STREAM | dict(overrides)
        if lasting and not small and "spark.master" not in overrides:
            settings = settings | with_background_slots(local_cores()) | dict(overrides)
        jvm_options = [
            *_jvm_options(Path(scratch), small),
            *archive.options(),
            settings.get("spark.driver.extraJavaOptions", ""),
        ]
        settings["spark.driver.extraJavaOptions"] = " ".join(jvm_options)
        if jars:
            extra = filter(None, [class_path(jars), settings.get("spark.driver.extraClassPath")])
            settings["spark.driver.extraClassPath"] = os.pathsep.join(extra)
        succeeded = False
        try:
            with progress("Starting Spark"):
                spark = _start(settings, log)
            if small and not lake:
                warm_up(spark)
            if not (small or lasting):
                give_way(SparkContext._gateway.proc.pid)  # type: ignore[union-attr]
            yield spark
            succeeded = True
        except (PySparkException, Py4JError, ConnectionError) as error:
            if isinstance(error, BrokenPipeError):  # The reader of standard output has closed it.
                raise
            keep_log = True
            print(error, file=log, flush=True)
            raise HitparadeError(f"Spark failed: {root_cause(error)}. Its log is {log_path}") from error
        finally:
            _stop(archive, succeeded, is_brief=not (lake or overrides))
            if not keep_log:
                Path(log_path).unlink(missing_ok=True)


def _local_settings(jars: list[Path], scratch: Path, small: bool) -> dict[str, str]:
    lines = (line.split(None, 1) for line in (CONF / "spark-defaults.conf").read_text().splitlines())
    settings = {line[0]: line[1] for line in lines if line and line[0] != "#"}
    cores = local_cores()
    memory = psutil.virtual_memory()
    for_this_job = {
        "spark.app.name": "hitparade",
        SMALL_JOB: str(small).lower(),
        "spark.driver.memory": f"{heap_gigabytes(memory.total, memory.available)}g",
        "spark.sql.shuffle.partitions": str(cores if small else max(64, 4 * cores)),
        "spark.local.dir": str(scratch),
        "spark.sql.warehouse.dir": spark_url(scratch / "warehouse"),
    }
    return settings | _FAIR | (_DELTA if jars else {}) | for_this_job


def _jvm_options(scratch: Path, small: bool) -> list[str]:
    options = ["-XX:+UseParallelGC", "-XX:MetaspaceSize=256m", "-Xmn256m" if small else "", "-Xss4m"]
    options += ["-XX:-DontCompileHugeMethods"]  # Generated code would otherwise stay interpreted.
    options += ["-Duser.language=en", f'"-Djava.io.tmpdir={scratch}"']
    options += [f"-Dlog4j2.configurationFile={(CONF / 'log4j2.properties').as_uri()}"]
    if small:  # The optimising compiler costs a short job more time than it saves.
        return [*options, "-XX:TieredStopAtLevel=1", "-XX:ReservedCodeCacheSize=256m"]
    options += ["-XX:+UnlockDiagnosticVMOptions", f'"-XX:CompilerDirectivesFile={CONF / "jit.json"}"']
    return [*options, "-XX:+UseTransparentHugePages"] if sys.platform == "linux" else options


def _start(settings: Mapping[str, str], log: IO[str]) -> SparkSession:
    os.environ["JAVA_HOME"] = str(java_home())
    os.environ["PYSPARK_PYTHON"] = os.environ["PYSPARK_DRIVER_PYTHON"] = sys.executable
    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    os.environ.pop("SPARK_HOME", None)  # Another installation's jars would not match this PySpark.
    # These print every failure, stack trace and all, before it is raised.
    logging.getLogger("py4j").disabled = logging.getLogger("py4j.clientserver").disabled = True
    logging.getLogger().addFilter(lambda record: Path(record.pathname).parent.name != "py4j")
    for name in ("SQLQueryContextLogger", "DataFrameQueryContextLogger"):
        PySparkLogger.getLogger(name).disabled = True
    conf = SparkConf(loadDefaults=False).setAll(list(settings.items()))
    gateway = launch_gateway(conf, {"stdout": log, "stderr": log, "start_new_session": True})  # type: ignore[no-untyped-call]
    on_interrupt = signal.getsignal(signal.SIGINT)
    context = SparkContext(conf=conf, gateway=gateway)
    # PySpark's own handler calls the JVM, which can hang on a connection that is in mid-call.
    signal.signal(signal.SIGINT, on_interrupt)
    # This server would print a stack trace when the JVM is killed.
    context._accumulatorServer.handle_error = lambda *_: None  # type: ignore[method-assign]
    return SparkSession(context)


def _stop(archive: ClassArchive, succeeded: bool, *, is_brief: bool) -> None:
    """A job that `is_brief` has only temporary files, and a user who waits for the prompt."""
    gateway = SparkContext._gateway
    if gateway is None:
        return
    if succeeded and not is_brief and (session := SparkSession.getActiveSession()):
        session.stop()
    # The JVM exits when its standard input closes, also if this process is killed.
    gateway.proc.stdin.close()
    if succeeded and not is_brief:
        archive.await_saving(gateway.proc)
    elif succeeded and archive.is_saving:
        return  # It saves its classes by itself.
    else:
        gateway.proc.kill()
    with suppress(Exception):
        gateway.proc.wait(30)
