"""Decides what a file's times and numbers leave open, such as whether 1/12 is in January.

The deployment's settings decide; without them, the file's own evidence does. Nothing is guessed.
"""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from hitparade.config.model import Deployment
from hitparade.core.errors import InputError
from hitparade.events.arrays import with_columns
from hitparade.events.columns import trimmed
from hitparade.events.files.amounts import MARK_EVIDENCE, Amounts, with_decimal_point
from hitparade.events.times.columns import with_year_first, without_written_out
from hitparade.events.times.spellings import NUMBER_DATES, ORDER_EVIDENCE, YEAR_LAST, DateOrder

MOST = 0.75
"""This share of a column shows its kind, so that a row of totals or a bad cell does not decide."""

_ROUNDED_ID = r"^\d[.,]\d{1,14}E\+\d\d$"


class Conventions:
    """Gathers the evidence of one file. Call `observe` on all its batches, and then `standardise` on each.

    Both take the file's separator. A file that has none, such as JSON, writes numbers in one way only.
    """

    def __init__(self, path: Path, deployment: Deployment, amounts: Mapping[str, Amounts]) -> None:
        self._path = path
        self._deployment = deployment
        self._ids = [name for name in ("event_id", "item_id", "user_id") if name in deployment.fields]
        self._numbers = {
            f.name: amounts[f.name] for f in deployment.fields.values() if f.type in ("integer", "decimal")
        }
        self._examples: dict[str, str] = {}
        """Holds the first value that showed each sign, such as "day-first" or "comma"."""
        self._number_dates = Counter[tuple[str, str]]()
        """Counts them by their field and their kind."""
        self._times = {name: 0 for name, field in deployment.fields.items() if field.type == "timestamp"}

    @property
    def rewrites_dates(self) -> bool:
        return "year last" in self._examples

    def observe(self, batch: pa.RecordBatch, separator: str | None) -> pa.RecordBatch:
        """Notes the batch's evidence, and returns it with the rewrites that need none."""
        columns = {name: self._observe_times(name, batch[name]) for name in self._times}
        if separator:
            for name, amounts in self._numbers.items():
                columns[name] = amounts.plain(batch[name])
                distinct = columns[name].unique()
                for sign, pattern in MARK_EVIDENCE.items():
                    self._look_for(sign, pattern, distinct)
            for name in self._ids:
                self._require_whole_ids(batch[name], self._deployment.fields[name].source)
        return with_columns(batch, columns)

    def standardise(self, batch: pa.RecordBatch, separator: str | None) -> pa.RecordBatch:
        """Rewrites the batch so that the cleaner needs no evidence. It refuses a file that stays unclear."""
        columns = {}
        self._require_time_numbers()
        if "year last" in self._examples:
            columns = {name: with_year_first(batch[name], self._date_order()) for name in self._times}
        if separator:
            mark = self._decimal_mark(separator)
            columns |= {name: with_decimal_point(batch[name], mark) for name in self._numbers}
        return with_columns(batch, columns)

    def _observe_times(self, name: str, given: pa.Array) -> pa.Array:
        times = without_written_out(given)
        self._times[name] += len(times) if name == "ts" else len(times) - trimmed(times).null_count
        if not self._deployment.time_numbers:
            for kind, pattern in NUMBER_DATES.items():
                self._number_dates[name, kind] += self._count(f"{name} {kind}", pattern, times)
        self._look_for("year last", YEAR_LAST, times)
        if "year last" in self._examples:
            for order, pattern in ORDER_EVIDENCE.items():
                self._look_for(order, pattern, times)
        return times

    def _look_for(self, sign: str, pattern: str, values: pa.Array) -> None:
        if sign not in self._examples:
            self._count(sign, pattern, values)

    def _count(self, sign: str, pattern: str, values: pa.Array) -> int:
        """Counts the values that match, and keeps the first as the sign's example."""
        if len(matches := values.filter(pc.match_substring_regex(values, pattern))):
            self._examples.setdefault(sign, matches[0].as_py().strip())
        return len(matches)

    def _require_whole_ids(self, ids: pa.Array, column: str) -> None:
        """Refuses ids that a spreadsheet has rounded, since different ones would count as one."""
        if pc.match_substring(ids, "E+").true_count and self._count("rounded id", _ROUNDED_ID, ids):
            raise InputError(
                f"{self._path}: a spreadsheet has rounded the ids in {column}, "
                f"such as '{self._examples['rounded id']}'. "
                "Use the file as it was before, or import that column as text."
            )

    def _require_time_numbers(self) -> None:
        for (name, kind), count in self._number_dates.items():
            if count >= MOST * self._times[name] > 0:
                example = self._examples[f"{name} {kind}"]
                raise InputError(
                    f"{self._path}: times such as '{example}' look like dates, not like epoch "
                    f"seconds. Add `time_numbers: {kind}` to the deployment, or else epoch_days or epoch."
                )

    def _date_order(self) -> DateOrder:
        if self._deployment.date_order:
            return self._deployment.date_order
        shown = [order for order in ORDER_EVIDENCE if order in self._examples]
        if len(shown) == 1:
            return shown[0]
        if shown:
            problem = f"it has both '{self._examples[shown[0]]}' and '{self._examples[shown[1]]}'"
        else:
            problem = f"nothing says whether '{self._examples['year last']}' has the day or the month first"
        raise InputError(
            f"{self._path}: {problem}. Add `date_order: day-first` or `date_order: month-first` "
            "to the deployment."
        )

    def _decimal_mark(self, separator: str) -> str:
        if self._deployment.decimal_mark:
            return self._deployment.decimal_mark
        usual = "comma" if separator == ";" else "point"
        other = "point" if separator == ";" else "comma"
        shown = self._examples.keys() & {usual, other}
        if shown == {usual}:
            return usual
        # An odd cell must not turn every 1.250 of a file into 1250.
        mark = other if shown == {other} else usual
        doubted = usual if shown == {other} else other
        # Semicolons suggest a decimal comma, but a program that groups thousands with commas writes them too.
        if separator == ";" and f"unclear {doubted}" not in self._examples:
            doubted = "comma"
        if (example := self._examples.get(f"unclear {doubted}")) is None:
            return mark
        raise InputError(
            f"{self._path}: it is unclear whether the {doubted} in '{example}' marks decimals or thousands. "
            "Add `decimal_mark: point` or `decimal_mark: comma` to the deployment."
        )
