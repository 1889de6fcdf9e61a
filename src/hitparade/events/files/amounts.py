"""Rewrites numbers as reports write them: grouped, with a decimal comma or a currency, or in brackets."""

import pyarrow as pa
import pyarrow.compute as pc

_CURRENCY = r"(?P<sign>[$€£¥₹])"
_IS_DRESSED = r"[$€£¥₹\x{2212}(]|[\d.,]-"
_DIGITS = r"(\d[\d.,' \x{a0}\x{202f}]*)"
_DECIMAL_MARKS = {"point": r"\.", "comma": ","}
_THOUSANDS_MARKS = {"point": ",", "comma": r"\."}


def _number(pattern: str) -> str:
    return rf"^\s*[-+]?(?:{pattern})\s*$"


def _proof(mark: str) -> str:
    """Matches numbers that can be read in one way only: 2,5 or 0,125 or 1234,567 or 1.234,5 or 1.234.567."""
    decimal = _DECIMAL_MARKS[mark]
    thousands = _THOUSANDS_MARKS[mark]
    fractions = rf"\d*{decimal}(?:\d\d?|\d{{4,}})|(?:0?|\d{{4,}}){decimal}\d+"
    return _number(rf"{fractions}|\d{{1,3}}(?:{thousands}\d{{3}})+(?:{decimal}\d+|{thousands}\d{{3}})")


MARK_EVIDENCE = {
    "point": _proof("point"),
    "comma": _proof("comma"),
    "unclear point": _number(r"[1-9]\d{0,2}\.\d{3}"),
    "unclear comma": _number(r"[1-9]\d{0,2},\d{3}"),
}


def with_decimal_point(values: pa.Array, mark: str) -> pa.Array:
    """Rewrites numbers whose decimal mark is `mark` with a point, and with nothing between thousands."""
    decimal = _DECIMAL_MARKS[mark]
    group = rf"[{_THOUSANDS_MARKS[mark]} '\x{{a0}}\x{{202f}}]\d{{3}}"
    is_grouped = pc.match_substring_regex(values, _number(rf"[1-9]\d{{0,2}}(?:{group})+(?:{decimal}\d+)?"))
    values = pc.if_else(is_grouped, pc.replace_substring_regex(values, rf"[^-\d{decimal}]", ""), values)
    return pc.replace_substring(values, ",", ".") if mark == "comma" else values


class Amounts:
    """Remembers one column's first currency in all files. Any other keeps its sign, so no sum mixes two."""

    def __init__(self) -> None:
        self._currency: str | None = None

    def plain(self, values: pa.Array) -> pa.Array:
        """Takes off the currency, and writes (5) and 5- as -5."""
        if not pc.match_substring_regex(values.unique(), _IS_DRESSED).true_count:
            return values
        if self._currency is None:
            signs = pc.extract_regex(values, _CURRENCY).drop_null()
            self._currency = signs[0]["sign"].as_py() if len(signs) else None
        if self._currency:
            sign = rf"[\s\x{{a0}}]*[{self._currency}][\s\x{{a0}}]*"
            values = pc.replace_substring_regex(
                values, rf"^([\s(\x{{2212}}-]*){sign}|{sign}(\)?\s*)$", r"\1\2"
            )
        # 5,- is five and no cents.
        values = pc.replace_substring_regex(values, r"(\d)[.,]--?(\)?)\s*$", r"\1\2")
        negative = rf"^\s*(?:\x{{2212}}{_DIGITS}|\({_DIGITS}\)|{_DIGITS}-)\s*$"
        return pc.replace_substring_regex(values, negative, r"-\1\2\3")
