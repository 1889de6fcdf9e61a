"""`hitparade demo` has a home of its own, so generated events never reach a user's data or servers."""

import shlex
import shutil
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from threading import Event

import pyarrow.parquet as pq
from filelock import FileLock, Timeout
from pyspark.sql import SparkSession

from hitparade.batch.hourly import run_hourly
from hitparade.config.loader import load_deployment
from hitparade.config.model import Deployment
from hitparade.core.clock import SECOND, Instant, now, this_second
from hitparade.core.console import note, progress
from hitparade.core.errors import HitparadeError, InputError
from hitparade.core.home import Home
from hitparade.devstack import servers
from hitparade.devstack.demo.chance import as_messages
from hitparade.devstack.demo.page import charts_page
from hitparade.devstack.demo.plots import PLOTS, Plot
from hitparade.devstack.demo.screen import show_boards
from hitparade.devstack.startup import await_servers, start_servers
from hitparade.events.files.staging import stage
from hitparade.ingest.catalog_loading import load_catalog
from hitparade.ingest.from_catalog import stage_catalog
from hitparade.ingest.loading import load_files
from hitparade.lake.tables import Lake
from hitparade.runtime.kafka import Broker
from hitparade.runtime.spark.session import spark_for
from hitparade.streaming.loop import run_ticks


def main(options: Namespace, deployment: Deployment, home: Home) -> None:
    alike = (
        p
        for p in map(load_deployment, PLOTS)
        if (p.definition, p.fields) == (deployment.definition, deployment.fields)
    )
    if (preset := next(alike, None)) is None:
        raise InputError(
            f"the demo generates its own traffic, so it runs only with a preset: {', '.join(PLOTS)}"
        )
    deployment = preset
    plot = PLOTS[preset.name]
    with (
        suppress(KeyboardInterrupt),
        _own_home(home) as demo,
        charts_page(demo, deployment.name) as page,
        spark_for(deployment, lake=True, small=True, lasting=True) as spark,
    ):
        lake = Lake(demo.tables(deployment.name), deployment)
        _load_history(spark, lake, plot, options.seed)
        with progress("Computing exact boards") as report:
            await_servers(demo, deployment)
            run_hourly(spark, lake, demo, None, report)
        show_boards(demo, deployment, plot, None)
        variable = f"HITPARADE_HOME={shlex.quote(str(demo.folder))}"
        print(f"\nThe charts page: {page()}", flush=True)
        note(f"In another terminal: {variable} hitparade {plot.command}")
        _stream(spark, lake, demo, plot, options.seed, options.seconds)


@contextmanager
def _own_home(home: Home) -> Iterator[Home]:
    demo = Home(home.folder / "demo")
    marker = home.folder / "demo" / "made-by-hitparade-demo"
    home.folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(home.folder / "demo.lock").acquire(blocking=False)
    except Timeout:
        raise HitparadeError(f"A demo is already running in {demo.folder}.") from None
    with lock:
        if demo.folder.exists():
            if not marker.exists() and any(demo.folder.iterdir()):
                raise InputError(f"{demo.folder} was not made by the demo. Move it, or set HITPARADE_HOME.")
            _stop_servers(demo)  # A demo that was killed may have left some running.
            shutil.rmtree(demo.folder)
        demo.folder.mkdir()
        marker.touch()
        try:
            with progress("Starting Redis and Kafka"):
                start_servers(demo)
            yield demo
        finally:
            with progress("Stopping Redis and Kafka"):
                _stop_servers(demo)


def _stop_servers(demo: Home) -> None:
    for server in servers.SERVERS:
        servers.stop(demo, server)


def _load_history(spark: SparkSession, lake: Lake, plot: Plot, seed: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        if plot.catalog:
            pq.write_table(plot.catalog(seed, this_second()), catalog := Path(folder) / "catalog.parquet")
            with stage_catalog(str(catalog), lake.deployment, lake.folder) as staged:
                load_catalog(spark, staged, lake, replaces=True)
        pq.write_table(plot.history(seed, this_second()), history := Path(folder) / "history.parquet")
        with stage([history], lake.deployment, lake.folder) as staged:
            load_files(spark, staged, lake)


def _stream(spark: SparkSession, lake: Lake, demo: Home, plot: Plot, seed: int, seconds: int | None) -> None:
    start = now()
    stopping = Event()
    note(f"Streaming live traffic: watch {plot.watched(start, start)[0]}. Ctrl-C stops it.")
    with ThreadPoolExecutor(1) as pool, closing(run_ticks(spark, lake, demo)) as ticks:
        producing = pool.submit(_produce, demo, lake.deployment, plot, seed, start, stopping)
        try:
            for report in ticks:
                if producing.done():
                    producing.result()
                if report.tick:
                    show_boards(demo, lake.deployment, plot, plot.watched(start, now()))
                if seconds and now() - start >= seconds * SECOND:
                    return
        finally:
            stopping.set()


def _produce(
    demo: Home, deployment: Deployment, plot: Plot, seed: int, start: Instant, stopping: Event
) -> None:
    sent_until = start
    with Broker(demo.kafka, deployment.kafka).producer() as send:
        while not stopping.wait(0.25):
            time = now()
            send(as_messages(plot.live(seed, start, sent_until, time), deployment.fields["item_id"].source))
            sent_until = time
