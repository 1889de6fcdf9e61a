"""Names the messages that are in good order and hold no event. They are counted, and are no rejects."""

from collections import Counter

PASSED_OVER = "passed over: "
"""A row's reason starts with this if the row is to be left out of both the log and the quarantine."""
TOMBSTONE = f"{PASSED_OVER}tombstone"
DELETE = f"{PASSED_OVER}Debezium delete"
TRUNCATION = f"{PASSED_OVER}Debezium truncation"
EMPTY_LIST = f"{PASSED_OVER}empty list"


def take_passed_over(reasons: Counter[str]) -> Counter[str]:
    """Takes those that are no rejects out of the counts, and returns them by their kind."""
    passed = [reason for reason in reasons if reason.startswith(PASSED_OVER)]
    return Counter({reason.removeprefix(PASSED_OVER): reasons.pop(reason) for reason in passed})
