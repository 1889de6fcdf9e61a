"""Works out the times that `--from`, `--to` and `--every` stand for."""

from argparse import Namespace

from hitparade.cli.options.words import read_instant
from hitparade.config.model import Deployment
from hitparade.config.windows import Calendar
from hitparade.core.clock import DAY, HOUR, MINUTE, Instant, format_instant, now, to_datetime
from hitparade.core.errors import InputError

_MOST_RUNS = 10_000
_QUARTER = 15 * MINUTE  # Every time zone's hours start on one.


def read_range(options: Namespace, deployment: Deployment) -> list[Instant]:
    """Returns the times in order. There are none if no range was asked for."""
    if options.first is None and options.last is None and options.every is None:
        return []
    if options.first is None or options.last is None or options.as_of is not None:
        raise InputError("give both --from and --to, or else --as-of")
    first = read_instant("--from", options.first, deployment)
    last = read_instant("--to", options.last, deployment)
    is_daily = options.every == "day"
    if last < first:
        raise InputError(f"--to is before --from: {format_instant(last)} and {format_instant(first)}")
    if last > now():
        raise InputError(f"--to: {format_instant(last)} is in the future")
    if (last - first) // (DAY if is_daily else HOUR) >= _MOST_RUNS:
        raise InputError(f"a range may hold {_MOST_RUNS:,} runs at most: split it, or use --every day")
    times = _midnights(first, last, deployment) if is_daily else _hours(first, last, deployment)
    if not times:
        raise InputError(f"no {'midnight' if is_daily else 'whole hour'} lies from --from to --to")
    return times


def _hours(first: Instant, last: Instant, deployment: Deployment) -> list[Instant]:
    quarters = range(-(-first // _QUARTER) * _QUARTER, last + 1, _QUARTER)
    return [time for time in quarters if not to_datetime(time).astimezone(deployment.zone).minute]


def _midnights(first: Instant, last: Instant, deployment: Deployment) -> list[Instant]:
    days = Calendar("day", deployment.timezone)
    times = []
    time = first - 1
    while (time := days.end(time)) <= last:
        times.append(time)
    return times
