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
    days = Calendar("day", deployment.timezone)
    grid = _ends(first, last, days) if is_daily else _hours(first, last, deployment)
    # A backfill closes only the periods that end at its own times.
    local = {w.kind for c in deployment.charts.values() if c.zoned_by for w in c.windows if w.local}
    zones = (zone for kind in local if isinstance(kind, Calendar) for zone in kind.other_zones())
    times = sorted({*grid, *(end for zone in zones for end in _ends(first, last, zone))})
    if not times:
        raise InputError(f"no {'midnight' if is_daily else 'whole hour'} lies from --from to --to")
    return times


def _hours(first: Instant, last: Instant, deployment: Deployment) -> list[Instant]:
    quarters = range(-(-first // _QUARTER) * _QUARTER, last + 1, _QUARTER)
    return [time for time in quarters if not to_datetime(time).astimezone(deployment.zone).minute]


def _ends(first: Instant, last: Instant, calendar: Calendar) -> list[Instant]:
    times = []
    time = first - 1
    while (time := calendar.end(time)) <= last:
        times.append(time)
    return times
