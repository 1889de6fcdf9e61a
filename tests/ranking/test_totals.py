from collections import Counter
from decimal import Decimal, localcontext

import numpy as np
import pyarrow as pa
import pytest
from pyspark.sql import functions as F

from hitparade.ranking import limbs, totals
from hitparade.schemas.tables import LIMBS


@pytest.mark.parametrize("most_keys", [2**63, 1])
def test_a_task_adds_up_by_its_labels_however_its_rows_are_cut(monkeypatch, most_keys):
    monkeypatch.setattr(totals, "_ROWS_TO_BUFFER", 50)
    monkeypatch.setattr(totals, "_MOST_KEYS", most_keys)
    random = np.random.default_rng(1)
    keys = [(["us", "", None][n % 3], str(n // 3)) for n in random.integers(0, 100, 1000)]
    values = random.integers(0, 3, 1000) * (np.arange(1000) > 300)
    rows = pa.table([*zip(*keys, strict=True), values], ["shop", "item_id", "n"])
    expected = Counter()
    for key, value in zip(keys, values, strict=True):
        expected[key] += value
    found = totals.fold(map(pa.table, rows.to_batches(17)), ["shop", "item_id"])
    labels = [tuple(row.values()) for row in found.labels.to_pylist()]
    assert (len(labels), dict(zip(labels, found.term("n"), strict=True))) == (len(expected), expected)


def test_limbs_add_up_to_the_exact_sum(spark):
    texts = ["0.000001", "0.07", "999999999.999999", "1000000000", "1000000000.000001", "9" * 22 + ".999999"]
    values = [sign * Decimal(text) for text in texts for sign in (1, -1)]
    rows = spark.createDataFrame([(value,) for value in values], "value decimal(28,6)")
    parts = rows.withColumns(limbs.split(F.col("value"), F.col("value").cast("double"))).toArrow()
    weights = np.random.default_rng(2).integers(0, 500, (200, len(values)))
    weights = np.vstack([np.eye(len(values), dtype=np.int64), weights * (weights % 3 == 0)])
    sums = [weights @ parts[limb].to_numpy() for limb in LIMBS]
    with localcontext(prec=50):
        expected = [sum(int(w) * value for w, value in zip(row, values, strict=True)) for row in weights]
    assert limbs.exactly(sums).to_pylist() == expected
    assert limbs.approximately(sums) == pytest.approx(list(map(float, expected)), rel=1e-15, abs=2e-7)
