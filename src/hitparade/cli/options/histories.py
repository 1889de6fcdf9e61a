"""Reads the words that pick the boards of an item's history."""

from dataclasses import replace

from hitparade.cli.options.words import as_published, read_chart, read_dimensions
from hitparade.config.model import Deployment
from hitparade.core.errors import InputError, unknown
from hitparade.lake.selections import Selection
from hitparade.serving.finals.periods import no_periods


def read_selections(
    deployment: Deployment,
    chart_name: str | None,
    window: str | None,
    words: list[str],
    *,
    finals: bool,
    narrower: bool,
) -> list[Selection]:
    """With `narrower`, a dimension that is left out has any value."""
    if chart_name is None:
        charts = list(deployment.charts.values())
        owner = deployment.name
    else:
        charts = [read_chart(chart_name, deployment)]
        owner = chart_name
    windows = dict.fromkeys(each.name for chart in charts for each in chart.windows)
    if window is not None and window not in windows:
        raise InputError(unknown("window", window, windows))
    if finals:
        if not (with_periods := [name for name in windows if deployment.windows[name].has_finals]):
            raise InputError(f"--finals: {owner} has no calendar or seasons window")
        if window is not None and window not in with_periods:
            raise no_periods(window)
        windows = dict.fromkeys(with_periods)
    given = read_dimensions(words, dict.fromkeys(d for c in charts for d in c.by), owner)
    selections = []
    for chart in charts:
        names = [w.name for w in chart.windows if w.name in windows and window in (None, w.name)]
        if names and given.keys() <= set(chart.by):
            # Where there is no `all`, a dimension that is left out can only mean any value.
            fixed = tuple(d for d in chart.by if d in given or (d in chart.rollup and not narrower))
            values = as_published(given, replace(chart, by=fixed), deployment)
            selections.append(Selection(chart.name, names, {d: values.get(d) for d in chart.by}))
    if not selections:
        raise InputError("No chart has all of these: " + ", ".join(filter(None, [window, *given])))
    return selections
