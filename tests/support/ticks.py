"""Runs the speed layer a tick at a time."""

from contextlib import closing, contextmanager

from hitparade.core.clock import SECOND
from hitparade.runtime.spark.session import use_deployment
from hitparade.streaming.intake import Intake
from hitparade.streaming.live import LiveBoards


@contextmanager
def ticking(site, spark):
    """A tick sends the events that it is given through Kafka, and takes them as a running stream does."""
    use_deployment(spark, site.deployment)

    def tick(as_of, events=()):
        return live.refresh(as_of * SECOND, site.home.redis_url, appended(site, spark, events, live.tap))

    with closing(LiveBoards(spark, site.lake)) as live:
        yield live, tick


def appended(site, spark, events, tap=None):
    if not events:
        return []
    site.send(events)
    intake = Intake(spark, site.lake, site.broker)
    intake.start(site.home.checkpoint(site.name), once=True, accept_gap=False, tap=tap)
    return intake.take(0)
