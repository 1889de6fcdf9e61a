"""Works out how a file writes dates and numbers, and rewrites them the standard way.

The deployment's settings decide; without them, the file's own evidence does. Nothing is guessed.
"""

from collections.abc import Mapping
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from hitparade.config.model import Deployment
from hitparade.core.errors import InputError
from hitparade.events.files.amounts import Amounts
from hitparade.events.files.times import NumberTimes, respelled
from hitparade.schemas.events import DATE_ORDER_EVIDENCE, YEAR_LAST, DateOrder, year_first_rewrites

_MARKS = {"point": (r"\.", ","), "comma": (",", r"\.")}  # the decimal mark, and the one between thousands


def _number(pattern: str) -> str:
    return rf"^\s*[-+]?(?:{pattern})\s*$"


def _grouped(mark: str) -> str:
    decimal, thousands = _MARKS[mark]
    return _number(rf"[1-9]\d{{0,2}}(?:(?:{thousands}|[ '\x{{a0}}\x{{202f}}])\d{{3}})+(?:{decimal}\d+)?")


def _proof(mark: str) -> str:
    """Numbers that can be read in one way only: 2,5 or 0,125 or 1234,567 or 1.234,567 or 1.234.567."""
    decimal, thousands = _MARKS[mark]
    fractions = rf"\d*{decimal}(?:\d\d?|\d{{4,}})|(?:0?|\d{{4,}}){decimal}\d+"
    return _number(rf"{fractions}|\d{{1,3}}(?:{thousands}\d{{3}})+(?:{decimal}\d+|{thousands}\d{{3}})")


_DATE_SIGNS: Mapping[str, str] = {str(order): sign for order, sign in DATE_ORDER_EVIDENCE.items()}
_NUMBER_SIGNS = {
    "point": _proof("point"),
    "comma": _proof("comma"),
    "unclear point": _number(r"[1-9]\d{0,2}\.\d{3}"),
    "unclear comma": _number(r"[1-9]\d{0,2},\d{3}"),
}


class Conventions:
    """Call `observe` on every batch of a file, then `standardise` on each."""

    def __init__(self, path: Path, deployment: Deployment, amounts: Mapping[str, Amounts]) -> None:
        self._path = path
        self._deployment = deployment
        self._ids = [name for name in ("event_id", "item_id", "user_id") if name in deployment.fields]
        self._numbers = {
            f.name: amounts[f.name] for f in deployment.fields.values() if f.type in ("integer", "decimal")
        }
        self._examples: dict[str, str] = {}
        self._number_times = NumberTimes(path, deployment.time_numbers)
        self._has_respelled = False

    @property
    def rewrites_dates(self) -> bool:
        return "year last" in self._examples or self._has_respelled or self._number_times.rewrites

    def observe(self, batch: pa.RecordBatch, separator: str | None) -> pa.RecordBatch:
        """Returns it with all respelled that needs no evidence."""
        if "ts" in self._deployment.fields:
            if (times := respelled(given := batch["ts"])) is not given:
                batch = batch.set_column(batch.column_names.index("ts"), "ts", times)
                self._has_respelled = True
            self._number_times.observe(times)
            self._look_for({"year last": YEAR_LAST}, times)
        if "year last" in self._examples:
            self._look_for(_DATE_SIGNS, batch["ts"])
        for name, amounts in self._numbers.items() if separator else ():
            batch = batch.set_column(batch.column_names.index(name), name, amounts.plain(batch[name]))
            self._look_for(_NUMBER_SIGNS, batch[name].unique())
        for name in self._ids if separator else ():
            self._require_whole_ids(batch[name], self._deployment.fields[name].source)
        return batch

    def standardise(self, batch: pa.RecordBatch, separator: str | None) -> pa.RecordBatch:
        columns = dict(zip(batch.column_names, batch.columns, strict=True))
        if "ts" in columns:
            columns["ts"] = self._number_times.standardise(columns["ts"])
        for pattern, replacement in (
            year_first_rewrites(self._date_order()) if "year last" in self._examples else ()
        ):
            columns["ts"] = pc.replace_substring_regex(columns["ts"], pattern, replacement)
        if separator:
            mark = self._decimal_mark(separator)
            columns |= {name: _standard_numbers(columns[name], mark) for name in self._numbers}
        return pa.record_batch(columns, schema=batch.schema)

    def _look_for(self, signs: Mapping[str, str], values: pa.Array) -> None:
        for sign in signs.keys() - self._examples.keys():
            if len(matches := values.filter(pc.match_substring_regex(values, signs[sign]))):
                self._examples[sign] = matches[0].as_py().strip()

    def _require_whole_ids(self, ids: pa.Array, column: str) -> None:
        """Different ids would count as one."""
        if not pc.match_substring(ids, "E+").true_count:
            return
        if len(rounded := ids.filter(pc.match_substring_regex(ids, r"^\d[.,]\d{1,14}E\+\d\d$"))):
            raise InputError(
                f"{self._path}: a spreadsheet has rounded the ids in {column}, such as '{rounded[0]}'. "
                "Use the file as it was before, or import that column as text."
            )

    def _date_order(self) -> DateOrder:
        shown = [order for order in DATE_ORDER_EVIDENCE if order in self._examples]
        if order := self._deployment.date_order or (shown[0] if len(shown) == 1 else None):
            return order
        if shown:
            problem = f"it has both '{self._examples[shown[0]]}' and '{self._examples[shown[1]]}'"
        else:
            problem = f"nothing says whether '{self._examples['year last']}' has the day or the month first"
        raise InputError(
            f"{self._path}: {problem}. Add `date_order: day-first` or `date_order: month-first` "
            "to the deployment."
        )

    def _decimal_mark(self, separator: str) -> str:
        usual, other = ("comma", "point") if separator == ";" else ("point", "comma")
        seen = self._examples
        if self._deployment.decimal_mark:
            return self._deployment.decimal_mark
        shown = {mark for mark in _MARKS if mark in seen}
        if separator == ";" and "unclear comma" in seen:
            shown.add("comma")
        if shown == {usual}:
            return usual
        # An odd cell must not turn every 1.250 of a file into 1250.
        mark, doubted = (other, usual) if shown == {other} else (usual, other)
        if (example := seen.get(f"unclear {doubted}")) is None:
            return mark
        raise InputError(
            f"{self._path}: it is unclear whether the {doubted} in '{example}' marks decimals or thousands. "
            "Add `decimal_mark: point` or `decimal_mark: comma` to the deployment."
        )


def _standard_numbers(values: pa.Array, mark: str) -> pa.Array:
    ungrouped = pc.replace_substring_regex(values, rf"[^-\d{_MARKS[mark][0]}]", "")
    values = pc.if_else(pc.match_substring_regex(values, _grouped(mark)), ungrouped, values)
    return pc.replace_substring(values, ",", ".") if mark == "comma" else values
