import pyarrow as pa

from hitparade.ranking import arrow_rows
from hitparade.ranking.arrow_rows import ArrowRows, exchange


def test_a_task_gets_large_parcels_a_few_at_a_time(spark, monkeypatch):
    def parcels(_):
        return (pa.table({"key": [0] * 1000, "n": [number] * 1000}) for number in range(20))

    def bytes_of_batches(batches):
        return (pa.table({"size": [len(batch["parcel"].buffers()[2])]}) for batch in batches)

    monkeypatch.setattr(arrow_rows, "_PARCEL_BYTES_AT_ONCE", 50_000)
    together = exchange([ArrowRows(spark.range(1, numPartitions=1), parcels)], "key")
    sizes = [size for (size,) in ArrowRows(together.tasks, bytes_of_batches).as_frame("size long").collect()]
    assert max(sizes) < 70_000 < sum(sizes) / 4
    assert together.as_frame("n long").groupBy().sum().collect()[0][0] == 1000 * sum(range(20))
