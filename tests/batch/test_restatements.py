import pytest

from hitparade.batch.restatements import are_alike

COLUMNS = "country string, category string, item_id string, rank int, revision int"
STORED = [("us", None, "a", 1, 2), ("us", None, "b", 2, 2)]


@pytest.mark.parametrize(
    ("rerun", "is_alike"),
    [
        ([("us", None, "b", 2, 1), ("us", None, "a", 1, 1)], True),
        ([("us", None, "b", 1, 2), ("us", None, "a", 2, 2)], False),
        ([(None, "us", "a", 1, 2), (None, "us", "b", 2, 2)], False),
        (STORED[:1], False),
    ],
)
def test_a_rerun_is_alike_only_if_it_has_the_same_entries(spark, rerun, is_alike):
    assert are_alike(*(spark.createDataFrame(rows, COLUMNS) for rows in (STORED, rerun))) == is_alike
