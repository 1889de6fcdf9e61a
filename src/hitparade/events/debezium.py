"""Recognises Debezium's deletes. Under `duplicates: latest`, it flattens them so that they read as rows."""

from typing import Any

from hitparade.config.model import DELETE_SOURCES, DELETED, DELETED_AT

DELETE_KEYS = {"op", "payload", "__deleted"}
"""A record that has none of these keys is no delete."""

FLAG_KEY = DELETE_SOURCES[DELETED].source
TIME_KEY = DELETE_SOURCES[DELETED_AT].source


def is_delete(record: dict[str, Any]) -> bool:
    """Recognises deletes and truncations, in the envelope or flattened."""
    change = _change(record)
    if change.get(FLAG_KEY) in (True, "true"):
        return True
    is_envelope = "before" in change or ("after" in change and "source" in change)
    return is_envelope and change.get("op") in ("d", "t") and change.get("after") is None


def is_truncation(record: dict[str, Any]) -> bool:
    return is_delete(record) and _change(record).get("op") == "t"


def with_deleted_row(record: dict[str, Any]) -> dict[str, Any]:
    """Puts a delete's row where the deployment's paths lead, and adds the keys of a flattened delete.

    Any other record stays as it is, and so does one that has been through this.
    """
    if not is_delete(record) or is_truncation(record):
        return record
    change = _change(record)
    if change.get(FLAG_KEY) in (True, "true"):
        times = [change.get(key) for key in DELETE_SOURCES[DELETED_AT].keys]
    else:
        source = change.get("source")
        times = [source.get("ts_ms") if type(source) is dict else None, change.get("ts_ms")]
        change = change | {"before": None, "after": change.get("before")}
    marks: dict[str, Any] = {FLAG_KEY: True}
    if time := times[0] or times[1]:
        marks[TIME_KEY] = time
    if type(record.get("payload")) is dict:
        return record | {"payload": change | marks} | marks
    return change | marks


def _change(record: dict[str, Any]) -> dict[str, Any]:
    return record["payload"] if type(record.get("payload")) is dict else record
