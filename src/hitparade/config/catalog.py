"""Says what an item catalog may hold."""

from collections.abc import Mapping
from dataclasses import replace

from hitparade.config.model import BUILT_IN_FIELDS, Deployment, Field

NAME = "name"


def attributes(fields: Mapping[str, Field]) -> list[str]:
    return [name for name in fields if name not in BUILT_IN_FIELDS and name.lower() != NAME]


def event_attributes(deployment: Deployment) -> list[str]:
    """Names the attributes that decide how an event counts."""
    charts = deployment.charts.values()
    return [name for name in attributes(deployment.fields) if any(chart.uses(name) for chart in charts)]


def used_attributes(deployment: Deployment) -> list[str]:
    """Names the attributes on which boards depend: those of events, and those of `at_most` and `eligible`."""
    charts = deployment.charts.values()
    return [n for n in attributes(deployment.fields) if any(c.uses(n) or c.rules_use(n) for c in charts)]


def as_catalog(deployment: Deployment) -> Deployment:
    """Returns the deployment with a catalog file's fields in place of an event's, for the file readers."""
    fields = {name: deployment.fields[name] for name in ("item_id", *attributes(deployment.fields))}
    fields[NAME] = deployment.name_column
    return replace(deployment, fields=fields, each=None, header=(), fill_down=None, duplicates="earliest")
