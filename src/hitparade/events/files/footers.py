"""Drops what spreadsheets and reports put below their data: rows of totals, and closing remarks."""

import re
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hitparade.events.files.rows import Findings
from hitparade.events.files.source import SourceFile
from hitparade.events.times.spellings import NUMBER_DATES, from_written_out

_WORD = r"(?:grand |sub-? ?)?totals?|sum|summe|gesamt(?:summe|ergebnis)?|totale?|totaal|total général"
_REMARK = (
    r"(?:report )?(?:generated|exported|printed)|end of|(?:row|record)s?[ _]?count|number of|\(?\d+ rows?"
)
_CELL_START = r'(?i)^[\s,;|"]*'
_IS_TOTALS = re.compile(rf'{_CELL_START}(?:{_WORD})(?:_\w+)?\s*:?"?\s*(?:$|[,;|\t])')
_TELLING = re.compile(rf"{_CELL_START}(?:{_WORD}|{_REMARK})\b")
_LONGEST_FOOTER = 1000
_TIME = r"^\s*(?:\d{1,4}[-/.]\d\d?[-/.]\d|\d{8})"


class Footers:
    """Follows one table file through its batches. A row with a time is never a footer.

    Of the others, a row of totals is dropped wherever it stands. A remark is a short row, and could be a
    broken one. So it is dropped only at the end of the file, below totals, a blank line or a telling word.
    """

    def __init__(self, source: SourceFile, findings: Findings, time_numbers: str | None) -> None:
        self._separator = "\t" if source.kind == "workbook" else str(findings.separator)
        self._width = len(findings.first_columns)
        self._has_small_times = time_numbers is not None
        self._next_line: int | None = None
        self._held: list[pa.RecordBatch] = []
        self.count = 0

    def without(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """Holds back the last rows if they may be the footer. `rest` settles those when the file ends."""
        batch = pa.concat_batches([*self._held, batch]) if self._held else batch
        end = len(batch)
        while end > max(len(batch) - _LONGEST_FOOTER, 0) and self._kind(batch, end - 1):
            end -= 1
        self._held = [batch.slice(end)] if end < len(batch) else []
        if end:
            self._next_line = _line_after(batch, end - 1)
        return self._without_totals(batch.slice(0, end))

    def rest(self) -> list[pa.RecordBatch]:
        """Returns the rows that were held back and are no footer."""
        for held in self._held:
            for row in range(len(held)):
                follows_blank = (
                    self._next_line is not None and held["log_offset"][row].as_py() > self._next_line
                )
                if (
                    follows_blank
                    or self._kind(held, row) == "totals"
                    or _TELLING.match(held["_raw"][row].as_py())
                ):
                    self.count += len(held) - row
                    return [held.slice(0, row)]
                self._next_line = _line_after(held, row)
        return self._held

    def _without_totals(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        labelled = np.flatnonzero(pc.match_substring_regex(batch["_raw"], f"{_CELL_START}(?:{_WORD})"))
        totals = [row for row in labelled.tolist() if self._kind(batch, row) == "totals"]
        self.count += len(totals)
        return batch.take(np.delete(np.arange(len(batch)), totals)) if totals else batch

    def _kind(self, batch: pa.RecordBatch, row: int) -> Literal["totals", "remark"] | None:
        raw = batch["_raw"][row].as_py()
        time = batch["ts"][row].as_py() or ""
        if re.match(_TIME, from_written_out(time)):
            return None
        cells = raw.rstrip(f'{self._separator}" ').count(self._separator) + 1
        is_short = cells < self._width
        may_be_time = re.match(NUMBER_DATES["spreadsheet"], time) or (
            self._has_small_times and re.search(r"\d", time)
        )
        if _IS_TOTALS.match(raw) and (is_short or not may_be_time):
            return "totals"
        return "remark" if is_short and not may_be_time and cells <= max(2, self._width // 2) else None


def _line_after(batch: pa.RecordBatch, row: int) -> int:
    return int(batch["log_offset"][row].as_py() + 1 + batch["_raw"][row].as_py().count("\n"))
