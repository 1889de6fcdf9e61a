"""Puts the parser of the `hitparade` command together."""

import argparse

from hitparade import __version__
from hitparade.cli.options.analyses import add_analyses, add_at, add_period
from hitparade.cli.options.common import (
    add_board,
    add_command,
    add_config,
    add_format,
    add_output,
    add_verbatim,
    positive,
)
from hitparade.cli.options.jobs import add_jobs
from hitparade.cli.options.lookups import add_lookups
from hitparade.cli.options.moderation import add_moderation

_EPILOG = """\
environment:
  HITPARADE_HOME       local state: the lake, checkpoints, local servers (default: ~/.hitparade)
  HITPARADE_REDIS_URL  your own Redis, in place of the local one
  HITPARADE_KAFKA      your own Kafka's bootstrap servers
  HITPARADE_KAFKA_USER, HITPARADE_KAFKA_PASSWORD  for its SASL
  HITPARADE_LAKE       a folder for the Delta tables, or s3://BUCKET/PATH
  HITPARADE_WRITE_TOKEN, HITPARADE_READ_TOKEN, HITPARADE_FEED_TOKEN, HITPARADE_ADMIN_TOKEN  for `serve`
  HITPARADE_LOG_FORMAT json, for one object on each line
A secret may be in a file that NAME_FILE names, such as HITPARADE_REDIS_URL_FILE.

Try `hitparade demo`, or `hitparade rank events.csv -c my-charts.yaml`."""


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="hitparade",
        description="Top-K charts from one YAML file: live from Kafka, exact from Delta, served from Redis.",
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"hitparade {__version__}")
    add_config(parser)
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    init = add_command(commands, "init", "init", "draft a deployment file from a sample of events")
    init.add_argument("file", metavar="FILE", help="CSV, TSV, Excel, JSON or Parquet")
    init.add_argument("--encoding", help="of a text file that is not UTF-8, such as windows-1252")
    init.add_argument(
        "--item", action="append", metavar="COLUMN", help="what to rank; repeat to join columns"
    )
    init.add_argument("--time", action="append", metavar="COLUMN", help="the time; repeat to join columns")
    add_jobs(commands)

    top = add_command(commands, "top", "read:top", "one published board")
    add_board(top)
    add_at(top)
    add_period(top)
    add_output(top, "table", "csv", "json")
    add_output(add_command(commands, "export", "read:export", "every published board"), "csv", "json")
    changes = add_command(commands, "changes", "changes", "the scores that changed since a batch run")
    changes.add_argument("chart", metavar="CHART")
    changes.add_argument("window", metavar="WINDOW")
    changes.add_argument("--since", type=positive, metavar="RUN", help="default: export every score")
    changes.add_argument("--ignore-decay", action="store_true", help="leave out scores that have only faded")
    add_format(changes, "csv", "json")
    add_verbatim(changes)
    add_lookups(commands)
    add_analyses(commands)
    add_moderation(commands)

    serve = add_command(commands, "serve", "serve", "the HTTP service and the charts page")
    serve.add_argument("--host", default="127.0.0.1", help="default: 127.0.0.1")
    serve.add_argument(
        "--open", action="store_true", help="a trial on loopback: writes need no token, and a feed no check"
    )
    serve.add_argument("--port", type=_port, default=8000, metavar="N", help="default: 8000; 0 is a free one")
    serve.add_argument("--workers", type=positive, default=1, metavar="N", help="processes (default: 1)")

    add_command(commands, "up", "servers:up", "start a local Redis and Kafka for this home")
    add_command(commands, "down", "servers:down", "stop them, keeping their data")
    status = add_command(commands, "status", "status", "lag, batch boundary, board age and the last runs")
    add_format(status)
    status.add_argument("--check", action="store_true", help="exit with 1 if something needs attention")
    airflow = add_command(commands, "airflow", "airflow", "a local Airflow with this deployment's DAGs")
    airflow.add_argument("--port", type=positive, metavar="N", help="default: 8080, or else a free one")
    add_command(commands, "setup", "servers:setup", "download now what other commands would on first use")
    templates = add_command(commands, "templates", "templates", "systemd units and alert rules, to a folder")
    templates.add_argument("folder", metavar="FOLDER")
    submit = add_command(commands, "submit", "submit", "a job, through the deployment's spark-submit")
    submit.add_argument("job", choices=("hourly", "nightly", "stream"))
    submit.add_argument("words", nargs=argparse.REMAINDER, metavar="...", help="the job's own options")

    demo = add_command(commands, "demo", "demo", "the whole pipeline, on generated traffic")
    demo.add_argument("--seconds", type=positive, metavar="N", help="end after N seconds of live traffic")
    demo.add_argument("--seed", type=positive, default=1, metavar="N", help="of the traffic (default: 1)")
    return parser


def _port(text: str) -> int:
    if not text.isdecimal() or len(text) > 5 or int(text) > 65_535:
        raise argparse.ArgumentTypeError(f"expected a port from 0 to 65535, not '{text}'")
    return int(text)
