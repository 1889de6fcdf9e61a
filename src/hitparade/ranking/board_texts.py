"""Reads the text of rendered boards back into entries, many boards at a time."""

import json
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hitparade.events.arrays import bytes_of, one_by_one, spliced
from hitparade.ranking.limbs import EXACT
from hitparade.ranking.totals import Numbers

_PIECES = 4  # Quotes cut [1,"item","12.5"] into what comes before the item, the item, a comma and the score.


@dataclass(frozen=True)
class BoardTexts:
    """Holds the entries of some boards, in order. Each has a number in `board_of`, `above` and `firsts`."""

    lengths: Numbers
    board_of: Numbers
    above: Numbers
    """This is how many entries its board has before it."""
    pieces: pa.Array
    firsts: Numbers
    """This is the index of its first piece."""

    @classmethod
    def of(cls, tops: pa.ChunkedArray, depth: int | None = None) -> "BoardTexts":
        """Takes up to `depth` entries of each board."""
        texts = tops.combine_chunks()
        if _has_escapes(texts):  # From here on, every quote opens or closes a text.
            texts = pc.replace_substring(pc.replace_substring(texts, "\\\\", "\\u005c"), '\\"', "\\u0022")
        cut = pc.split_pattern(texts, '"')
        starts = cut.offsets.to_numpy()
        lengths = np.minimum((np.diff(starts) - 1) // _PIECES, min(depth or len(cut.values), len(cut.values)))
        board_of = np.repeat(np.arange(len(texts)), lengths)
        above = np.arange(len(board_of)) - (np.cumsum(lengths) - lengths).take(board_of)
        return cls(lengths, board_of, above, cut.values, starts.take(board_of) + _PIECES * above)

    def written_ranks(self) -> Numbers:
        return np.asarray(pc.ascii_trim(self.pieces.take(self.firsts), "[], ").cast(pa.int64()))

    def items(self) -> pa.Array:
        written = self._written_items()
        if not _has_escapes(written):
            return written
        is_escaped = pc.match_substring(written, "\\")
        unescaped = one_by_one(lambda text: json.loads(f'"{text}"'), pa.string())
        return spliced(written, is_escaped, unescaped(written.filter(is_escaped)))

    def scores(self) -> pa.Array:
        return self.pieces.take(self.firsts + 3).cast(EXACT)

    def orders(self) -> pa.Array:
        """Returns each board's items as JSON: ["item",...]."""
        listed = pa.ListArray.from_arrays(np.append(0, np.cumsum(self.lengths)), self._written_items())
        return pc.binary_join_element_wise('["', pc.binary_join(listed, '","'), '"]', "")

    def tops(self) -> pa.Array:
        """Returns the boards' text again, with only these entries."""
        pieces = self.pieces.take((self.firsts[:, None] + np.arange(_PIECES)).ravel())
        listed = pa.ListArray.from_arrays(np.append(0, np.cumsum(self.lengths * _PIECES)), pieces)
        return pc.binary_join_element_wise(pc.binary_join(listed, '"'), '"]]', "")

    def _written_items(self) -> pa.Array:
        return self.pieces.take(self.firsts + 1)


def cut_to(depth: int, boards: pa.Table) -> pa.Table:
    return boards.drop_columns("_top").append_column("_top", BoardTexts.of(boards["_top"], depth).tops())


def as_entries(boards: pa.Table) -> pa.Table:
    """Returns a row for each entry, with `rank`, `item_id` and `score` in place of its board's `_top`."""
    texts = BoardTexts.of(boards["_top"])
    rows = boards.drop_columns("_top").take(texts.board_of)
    own = {"rank": pa.array(texts.above + 1, pa.int32()), "item_id": texts.items(), "score": texts.scores()}
    return pa.table(dict(zip(rows.column_names, rows.columns, strict=True)) | own)


def _has_escapes(texts: pa.Array) -> bool:
    return bool((bytes_of(texts) == ord("\\")).any())
