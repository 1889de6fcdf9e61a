import pytest

from hitparade.ranking import suspects


@pytest.mark.parametrize("are_few", [True, False])
def test_suspects_are_the_same_for_few_arrivals_and_for_many(spark, monkeypatch, are_few):
    monkeypatch.setattr(suspects, "has_few_rows", lambda *_: are_few)
    columns = "event_id string, log_position long"
    arrived = spark.createDataFrame([(name, 9) for name in ("old", "twice", "twice", "new")], columns)
    earlier = spark.createDataFrame([("old", 1), ("old", 2), ("other", 3), ("other", 4)], columns)
    found = suspects.find_suspects(arrived, earlier).collect()
    assert sorted(position for _, position in found) == [0, 0, 1, 2]
