"""Finds the staged rows that may repeat events which retention has sealed."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hitparade.core.clock import Instant, format_instant
from hitparade.core.console import counted, note
from hitparade.core.errors import InputError
from hitparade.events.files.staging import Staged
from hitparade.ingest.sifting.fingerprints import instants
from hitparade.ingest.sifting.overlaps import HOW_TO_CHOOSE, Choice
from hitparade.lake.file_rows import has_read_kafka
from hitparade.lake.loads import read_loads
from hitparade.lake.seals import read_seal
from hitparade.lake.tables import Lake


def sift_sealed(staged: Staged, lake: Lake, choice: Choice) -> None:
    """Refuses or drops such rows. The log no longer has those events, so nothing could tell a copy."""
    if choice == "keep" or not (spans := _sealed_spans(lake)):
        return

    def may_be_sealed(batch: pa.RecordBatch) -> pa.Array:
        times = instants(batch["ts"], lake.deployment)
        values = np.asarray(times.fill_null(0))
        inside = np.logical_or.reduce([(first <= values) & (values <= last) for first, last in spans])
        return pc.and_(pa.array(inside), times.is_valid())

    found = (
        batch.filter(may_be_sealed(batch)) for batch in staged.batches(["ts", "log_source", "log_offset"])
    )
    if (rows := next(filter(len, found), None)) is None:
        return
    if choice is None:
        place = f"{rows['log_source'][0].as_py().removeprefix('file:')}:{rows['log_offset'][0]}"
        until = format_instant(max(last for _, last in spans))
        raise InputError(
            f"{place}: retention has sealed the events of this row's time, and others up to {until}. "
            f"Rows that repeat those would count twice. {HOW_TO_CHOOSE}"
        )
    before = staged.rows
    staged.drop(may_be_sealed)
    note(f"Passed over {counted(before - staged.rows, 'row')} of times that retention has sealed.")


def _sealed_spans(lake: Lake) -> list[tuple[Instant, Instant]]:
    """Returns the first and last times of sealed events. Those from Kafka may have had any time."""
    if not (seal := read_seal(lake)):
        return []
    end = seal.mark.as_of - 1
    if has_read_kafka(lake):
        return [(-(2**63), end)]
    sealed = (load for load in read_loads(lake) if load.is_sealed(seal))
    return sorted({(load.first_ts or 0, min(load.last_ts or 0, end)) for load in sealed})
