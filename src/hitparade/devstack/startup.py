"""Brings up a home's servers. Starting and waiting are apart, so that Spark can start in between."""

from hitparade.config.model import Deployment
from hitparade.core.errors import InputError
from hitparade.core.home import Home
from hitparade.devstack import servers
from hitparade.runtime.kafka import Broker
from hitparade.serving.connection import require_redis


def start_servers(home: Home) -> None:
    for server in servers.SERVERS:
        servers.start(home, server)


def await_servers(home: Home, deployment: Deployment) -> None:
    """Returns when Redis answers and Kafka has the deployment's topics."""
    if deployment.kafka.security and not home.own_kafka:
        raise InputError(
            "kafka.security is for your own Kafka, and the local one has none: set HITPARADE_KAFKA"
        )
    servers.wait_until_ready(home, "redis", lambda: require_redis(home.redis_url))
    servers.wait_until_ready(home, "kafka", lambda: Broker(home.kafka, deployment.kafka).ensure_topics())
