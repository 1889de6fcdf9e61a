import pytest

from hitparade.runtime.spark.failures import root_cause


def test_a_failure_in_a_python_worker_is_told_by_its_own_message(spark):
    def fail(batches):
        raise OSError(28, "No space left on device")

    with pytest.raises(Exception, match="Python worker") as raised:
        spark.range(1, numPartitions=1).mapInArrow(fail, "id long").collect()
    assert root_cause(raised.value) == "OSError: [Errno 28] No space left on device"
