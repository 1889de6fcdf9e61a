"""`hitparade rebuild` writes every board to Redis, from the lake alone."""

from argparse import Namespace

from hitparade.cli.options.words import read_as_of
from hitparade.cli.sessions import spark_over
from hitparade.config.model import Deployment
from hitparade.core.clock import format_instant
from hitparade.core.console import counted, note, progress
from hitparade.core.home import Home
from hitparade.lake.read_only import existing_lake
from hitparade.news.telling import tell_once
from hitparade.serving.connection import require_redis
from hitparade.streaming.rebuild import rebuild_boards


def main(options: Namespace, deployment: Deployment, home: Home) -> None:
    as_of = read_as_of(options, deployment)
    lake = existing_lake(home.tables(deployment.name), deployment)
    require_redis(home.redis_url)
    with (
        spark_over(lake) as spark,
        progress("Rebuilding the boards"),
    ):
        tick = rebuild_boards(spark, lake, home.redis_url, as_of)
    boards = tick.published.boards
    later = tick.published.superseded
    note(f"Published {counted(boards - later, 'board')} as of {format_instant(tick.mark.as_of)}.")
    if later:
        note(f"Redis keeps {counted(later, 'board')} of a later version.")
    tell_once(lake, home)
