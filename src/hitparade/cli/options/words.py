"""Reads the words that name a board, an item or a time."""

from argparse import Namespace
from collections.abc import Collection, Mapping

from hitparade.config.chart import Chart
from hitparade.config.model import Deployment
from hitparade.config.segments import find_segment
from hitparade.config.windows import Window
from hitparade.core.clock import Instant, format_instant, now, parse_instant, to_datetime
from hitparade.core.errors import InputError, unknown
from hitparade.serving.addresses import Address, address_of, read_id
from hitparade.serving.finals.periods import PERIOD
from hitparade.serving.keys import Keys


def read_board(options: Namespace, deployment: Deployment) -> tuple[Chart, Window, dict[str, str]]:
    chart = read_chart(options.chart, deployment)
    window = read_window(options.window, chart)
    given = read_dimensions(options.dimensions, chart.by, chart.name)
    return chart, window, as_published(given, chart, deployment)


def read_period(options: Namespace, deployment: Deployment) -> str | None:
    """Returns `--period`, or takes `period=P` out of the words, unless the chart has such a dimension."""
    given = [] if options.period is None else [options.period]
    if PERIOD not in read_chart(options.chart, deployment).by:
        words = [word for word in options.dimensions if word.startswith(f"{PERIOD}=")]
        options.dimensions = [word for word in options.dimensions if word not in words]
        given += [word.partition("=")[2] for word in words]
    if len(given) > 1:
        raise InputError(f"'{PERIOD}' is given twice")
    return unicode_text(given[0], PERIOD) if given else None


def read_address(options: Namespace, deployment: Deployment) -> tuple[Address, Window]:
    """Returns the board that the words name, and its own window."""
    chart, window, dimensions = read_board(options, deployment)
    return address_of(Keys(deployment.name), chart.name, window.name, dimensions), window.local_to(dimensions)


def read_window(name: str, chart: Chart) -> Window:
    windows = {window.name: window for window in chart.windows}
    if name not in windows:
        raise InputError(unknown("window", name, windows))
    return windows[name]


def read_chart(name: str, deployment: Deployment) -> Chart:
    if name not in deployment.charts:
        raise InputError(unknown("chart", name, deployment.charts))
    return deployment.charts[name]


def read_dimensions(words: list[str], valid: Collection[str], owner: str) -> dict[str, str]:
    given: dict[str, str] = {}
    for word in words:
        name, equals, value = word.partition("=")
        if not equals:
            raise InputError(f"'{word}' is not DIMENSION=VALUE; {owner} has: {', '.join(valid) or 'none'}")
        if name not in valid:
            raise InputError(unknown("dimension", name, valid))
        if name in given:
            raise InputError(f"'{name}' is given twice")
        given[name] = unicode_text(value, name)
    return given


def as_published(given: Mapping[str, str], chart: Chart, deployment: Deployment) -> dict[str, str]:
    """Returns a value for each of the chart's dimensions."""
    try:
        return dict(zip(chart.by, find_segment(chart, given, deployment.fields).values, strict=True))
    except ValueError as error:
        raise InputError(str(error)) from None


def read_item(word: str, called: str = "ITEM") -> str:
    return read_id(unicode_text(word, called), called)


def read_instant(option: str, text: str, deployment: Deployment) -> Instant:
    try:
        to_datetime(instant := parse_instant(text, deployment.zone))
    except ValueError as error:
        raise InputError(f"{option}: {error}") from None
    except OverflowError:
        raise InputError(f"{option}: '{text}' is outside the years 1 to 9999") from None
    return instant


def read_time(option: str, text: str | None, deployment: Deployment) -> Instant | None:
    return None if text is None else read_instant(option, text, deployment)


def unicode_text(text: str, called: str) -> str:
    """Python hands over the bytes that it could not decode as lone surrogates."""
    try:
        return text.encode().decode()
    except UnicodeEncodeError:
        raise InputError(f"{called} is not UTF-8 text") from None


def read_as_of(options: Namespace, deployment: Deployment) -> Instant | None:
    """Returns the time at which a command is to publish boards, if one was given."""
    as_of = read_time("--as-of", options.as_of, deployment)
    if as_of is not None and as_of > now():
        raise InputError(
            f"--as-of: {format_instant(as_of)} is in the future. Boards of that time would miss the events "
            "still to come, and no earlier board could replace them."
        )
    return as_of
