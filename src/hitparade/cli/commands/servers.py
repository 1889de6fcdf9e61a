"""`hitparade up`, `down` and `setup` start, stop and download the local servers."""

from argparse import Namespace

from hitparade.config.model import Deployment
from hitparade.core.console import note, progress
from hitparade.core.home import Home, cache_folder
from hitparade.devstack import servers
from hitparade.devstack.startup import await_servers, start_servers
from hitparade.runtime.downloads import jars, programs
from hitparade.serving.urls import without_password


def up(options: Namespace, deployment: Deployment, home: Home) -> None:
    with progress("Starting Redis and Kafka"):
        start_servers(home)
        await_servers(home, deployment)
    print(f"Redis  {without_password(home.redis_url)}\nKafka  {home.kafka}")


def down(options: Namespace, deployment: Deployment, home: Home) -> None:
    stopped = [server.title() for server in servers.SERVERS if servers.stop(home, server)]
    note(f"Stopped {' and '.join(stopped)}." if stopped else f"No local server runs for {home.folder}.")


def setup(options: Namespace, deployment: Deployment, home: Home) -> None:
    programs.redis_server()
    jars.spark_connectors()
    jars.kafka_broker()
    if jars.reaches_s3(deployment, home.lake):
        jars.s3_connector()
    note(f"Java, Redis, Kafka and Spark's connectors are ready. Downloads are in {cache_folder()}.")
