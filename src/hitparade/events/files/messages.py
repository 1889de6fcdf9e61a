"""Turns staged rows into Kafka messages that the speed layer reads as `load` reads the rows."""

import json
from collections.abc import Iterator
from typing import Any

from hitparade.config.model import ELEMENT, ELEMENT_KEY, Deployment
from hitparade.events.deletes import are_deletes, count_deletes
from hitparade.events.files.staging import Staged


def staged_messages(staged: Staged, deployment: Deployment) -> Iterator[tuple[str | None, str]]:
    """Yields each row's key and JSON text. A row that cannot be read goes as it is, for the quarantine."""
    for batch in staged.batches():
        deletes = are_deletes(batch).to_pylist() if count_deletes(batch) else [False] * len(batch)
        for row, is_delete in zip(batch.to_pylist(), deletes, strict=True):
            yield (row["item_id"] or "").strip() or None, _message(row, deployment, is_delete=is_delete)


def _message(row: dict[str, Any], deployment: Deployment, *, is_delete: bool) -> str:
    has_id = bool((row["event_id"] or "").strip())
    is_complete = row["item_id"] and row["ts"]
    if row["_problem"] or (row["_raw_is_message"] and (has_id or is_delete or not is_complete)):
        return str(row["_raw"])
    has_unique = deployment.unique and all((row[name] or "").strip() for name in deployment.unique)
    if not (has_id or is_delete):  # A delete with an id from its row's number would delete nothing.
        row["event_id"] = row["_fallback_id"]
    fields = (*(deployment.delete_sources if is_delete else ()), *deployment.fields.values())
    values = {field.source: row[field.name] for field in fields if row[field.name]}
    if row.get(ELEMENT) and (has_id or has_unique):  # An id from the row's number needs no position.
        values[ELEMENT_KEY] = row[ELEMENT]
    return json.dumps(values, ensure_ascii=False, separators=(",", ":"))
