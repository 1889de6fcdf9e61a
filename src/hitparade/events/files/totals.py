"""Drops the rows of totals that spreadsheets and reports put below their data."""

import pyarrow as pa
import pyarrow.compute as pc

_LABEL = r"(?:grand |sub-? ?)?totals?|sum|summe|gesamt(?:summe|ergebnis)?|totale?|totaal|total général"
_HAS_LABEL = rf'(?i)^[\s,;|"]*(?:{_LABEL})\s*:?"?\s*(?:$|[,;|\t])'


def without_totals(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Drops the rows whose first cell is such a label, unless they have a time and so may be an item's."""
    is_labelled = pc.match_substring_regex(batch["_raw"], _HAS_LABEL)
    if not is_labelled.true_count or "ts" not in batch.column_names:
        return batch
    has_time = pc.match_substring_regex(batch["ts"], r"\d").fill_null(False)
    return batch.filter(pc.or_(pc.invert(is_labelled), has_time))
