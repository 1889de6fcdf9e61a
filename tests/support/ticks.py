"""Runs the speed layer a tick at a time."""

from contextlib import closing, contextmanager

from hitparade.clock import SECOND
from hitparade.spark.session import use_deployment
from hitparade.streaming.live import LiveBoards


@contextmanager
def ticking(site, spark):
    use_deployment(spark, site.deployment)
    with closing(LiveBoards(spark, site.lake)) as live:
        yield live, lambda as_of: live.refresh(as_of * SECOND, site.home.redis_url)
