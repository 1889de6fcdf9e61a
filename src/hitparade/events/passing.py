"""Names the messages that are in good order and hold no event. They are counted, and are no rejects."""

from collections import Counter
from typing import Any

PASSED_OVER = "passed over: "
"""A row's reason starts with this if the row is to be left out of both the log and the quarantine."""
TOMBSTONE = f"{PASSED_OVER}tombstone"
DELETE = f"{PASSED_OVER}Debezium delete"
EMPTY_LIST = f"{PASSED_OVER}empty list"

DELETE_KEYS = {"op", "payload", "__deleted"}
"""A record that has none of these keys is no delete."""


def is_delete(record: dict[str, Any]) -> bool:
    """Recognises Debezium's deletes and truncations, in its envelope or flattened."""
    change = record["payload"] if type(record.get("payload")) is dict else record
    if change.get("__deleted") in (True, "true"):
        return True
    is_envelope = "before" in change or ("after" in change and "source" in change)
    return is_envelope and change.get("op") in ("d", "t") and change.get("after") is None


def take_passed_over(reasons: Counter[str]) -> Counter[str]:
    """Takes those that are no rejects out of the counts, and returns them by their kind."""
    passed = [reason for reason in reasons if reason.startswith(PASSED_OVER)]
    return Counter({reason.removeprefix(PASSED_OVER): reasons.pop(reason) for reason in passed})
