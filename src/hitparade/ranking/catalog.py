"""Gives events their items' attributes."""

from collections.abc import Mapping

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from hitparade.config.catalog import event_attributes, used_attributes
from hitparade.config.model import Deployment
from hitparade.ranking.stored_values import stored_field, stored_types


def charted_attributes(catalog: DataFrame, deployment: Deployment) -> DataFrame:
    """Selects `item_id` and each attribute that a chart uses, as null where the catalog lacks the column."""
    stored = stored_types(catalog)
    values = (
        stored_field(stored, deployment.fields[name]).alias(name) for name in used_attributes(deployment)
    )
    return catalog.select("item_id", *values)


def with_catalog(events: DataFrame, catalog: DataFrame, deployment: Deployment) -> DataFrame:
    if not (listed := {name: f"_listed_{name}" for name in event_attributes(deployment)}):
        return events
    known = charted_attributes(catalog, deployment).select("item_id", *listed).withColumnsRenamed(listed)
    values = attribute_values({name: F.col(other) for name, other in listed.items()}, deployment)
    return events.join(known, "item_id", "left").withColumns(values).drop(*listed.values())


def attribute_values(listed: Mapping[str, Column], deployment: Deployment) -> dict[str, Column]:
    """Chooses, for each attribute, between an event's own value and the `listed` one of its item."""
    return {
        name: F.coalesce(other, name) if name in deployment.catalog_overrides else F.coalesce(name, other)
        for name, other in listed.items()
    }
