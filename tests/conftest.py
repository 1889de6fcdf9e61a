"""One Spark, one Redis and one Kafka for each test process. Each test has a deployment name of its own."""

import signal
from itertools import count

import pytest

from hitparade.config.loader import load_deployment
from hitparade.core.home import Home
from hitparade.devstack import servers
from hitparade.devstack.startup import await_servers, start_servers
from hitparade.runtime.spark.session import local_spark
from support.site import SHOP, Site

_numbers = count(1)
_VARIABLES = (
    "REDIS_URL",
    "REDIS_READ_URL",
    "KAFKA",
    "LAKE",
    "LOG_FORMAT",
    "DEBUG",
    "READ_TOKEN",
    "WRITE_TOKEN",
    "ADMIN_TOKEN",
    "FEED_TOKEN",
)

# Compiling a query takes longer than running it on a few rows. Tests of the chart functions do compile.
_INTERPRETED = {"spark.sql.codegen.wholeStage": "false", "spark.sql.codegen.factoryMode": "NO_CODEGEN"}


def pytest_make_parametrize_id(val, argname):
    """The test processes must agree on every id, and bytes can hold the time at which they were made."""
    return argname if isinstance(val, bytes) else None


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path):
    """Keeps tests off the developer's own home and servers, and gives pytest its signal handlers back."""
    for variable in _VARIABLES:
        monkeypatch.delenv(f"HITPARADE_{variable}", raising=False)
    monkeypatch.setenv("HITPARADE_HOME", str(tmp_path / "home"))
    handlers = {each: signal.getsignal(each) for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)}
    yield
    for each, handler in handlers.items():
        signal.signal(each, handler)


@pytest.fixture(scope="session")
def spark():
    with local_spark({"spark.driver.memory": "3g"}, lake=True, small=True, lasting=True) as session:
        yield session


@pytest.fixture(scope="session")
def stack(tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("stack") / "a home")
    try:
        start_servers(home)
        await_servers(home, load_deployment("appstore"))
        yield home
    finally:
        for server in servers.SERVERS:
            servers.stop(home, server)


@pytest.fixture
def offline(tmp_path):
    """A deployment whose home has no servers."""
    return Site(f"site{next(_numbers)}", tmp_path, Home.from_environment(), SHOP)


@pytest.fixture
def site(spark, stack, tmp_path, monkeypatch):
    monkeypatch.setenv("HITPARADE_HOME", str(stack.folder))
    for name, value in _INTERPRETED.items():
        spark.conf.set(name, value)
    yield Site(f"site{next(_numbers)}", tmp_path, stack, SHOP)
    for name in _INTERPRETED:
        spark.conf.unset(name)
