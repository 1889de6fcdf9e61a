import json
import random

import numpy as np
import pyarrow as pa
import pytest

from hitparade.ranking.rendering import render


@pytest.mark.parametrize("prefix", ["", "é" * 9])
def test_entries_go_by_score_then_time_then_the_bytes_of_their_ids(prefix):
    rng = random.Random(1)
    letters = ["a", "a", "a", "b", "\x00", '"', "\\", "é", "\U0001f600", "\uffff"]
    items = sorted(
        {prefix + "a" * rng.randrange(12) + "".join(rng.choices(letters, k=n % 7 + 1)) for n in range(3000)}
    )
    rng.shuffle(items)
    segments, scores, times = (np.array([rng.randrange(n) for _ in items]) for n in (3, 4, 2))
    exact = pa.array(scores - 1).cast(pa.decimal128(38, 6))
    entries = pa.table({"segment": segments, "item_id": items, "score": exact})
    (boards,) = render(entries, np.array([2000, 7, 0]), lowest_first=segments == 1, times=times)
    assert boards.segments.tolist() == [0, 1]
    for segment, top in enumerate(boards.tops.to_pylist()):
        rows = np.flatnonzero(segments == segment)
        sign = 1 if segment else -1
        rows = sorted(rows, key=lambda row: (sign * scores[row], times[row], items[row].encode()))
        expected = [[rank, items[row], str(scores[row] - 1)] for rank, row in enumerate(rows, start=1)]
        assert json.loads(top) == expected[: (2000, 7)[segment]]
