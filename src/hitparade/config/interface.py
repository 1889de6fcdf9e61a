"""Hashes what a deployment file means to the service's callers, beyond its definition."""

import hashlib
import json

from hitparade.config.model import Deployment


def interface_hash(deployment: Deployment) -> str:
    """It covers how an event is read, where it is sent, and which charts have routes of their own."""
    meaning: dict[str, object] = {
        "fields": {name: [field.type, field.source, field.keys] for name, field in deployment.fields.items()},
        "unique": deployment.unique,
        "date_order": deployment.date_order,
        "time_numbers": deployment.time_numbers,
        "each": deployment.each,
        "topic": deployment.kafka.topics[0],
        "format": deployment.kafka.format,
        "every_item": sorted(name for name, chart in deployment.charts.items() if chart.every_item),
        "has_review": deployment.review is not None,
    }
    # These join only where they are used, since a manifest in Redis holds the hash.
    if marks := {name: field.mark for name, field in deployment.fields.items() if field.mark}:
        meaning["marks"] = marks
    if deployment.duplicates != "earliest":
        meaning["duplicates"] = deployment.duplicates
    return hashlib.sha256(json.dumps(meaning, sort_keys=True).encode()).hexdigest()[:16]
