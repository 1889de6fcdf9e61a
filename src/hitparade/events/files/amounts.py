"""Numbers as reports dress them: with a currency's sign, or negative by brackets or a trailing minus."""

import pyarrow as pa
import pyarrow.compute as pc

_CURRENCY = r"(?P<sign>[$€£¥₹])"
_IS_DRESSED = r"[$€£¥₹\x{2212}(]|[\d.,]-"
_DIGITS = r"(\d[\d.,' \x{a0}\x{202f}]*)"


class Amounts:
    """Of one column, in all files. Any but the first currency keeps its sign, so no sum mixes two."""

    def __init__(self) -> None:
        self._currency: str | None = None

    def plain(self, values: pa.Array) -> pa.Array:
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
        values = pc.replace_substring_regex(
            values, r"(\d)[.,]--?(\)?)\s*$", r"\1\2"
        )  # 5,- is five and no cents
        negative = rf"^\s*(?:\x{{2212}}{_DIGITS}|\({_DIGITS}\)|{_DIGITS}-)\s*$"
        return pc.replace_substring_regex(values, negative, r"-\1\2\3")
