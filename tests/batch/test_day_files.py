from decimal import Decimal

import pyarrow as pa

from hitparade.batch.day_files import DayFiles, MostRows
from hitparade.batch.exact_sums import added_up
from hitparade.batch.job import Job
from hitparade.lake.frames import table_writer
from hitparade.ranking.arrow_rows import ArrowRows

LARGE = Decimal("9999999999999999999999.000001")


def test_a_day_is_replaced_by_its_exact_sums_and_the_days_that_shared_its_file_stay(site, spark):
    def rows(*values):
        own = [(day, item, Decimal(total)) for day, item, total in values]
        return spark.createDataFrame(own, "_day long, item_id string, total decimal(38,6)").coalesce(1)

    lake = site.lake
    stored = rows((-1, "a", 1), (5, "a", 2), (6, "b", 3))
    table_writer(stored, lake, "day_totals").mode("append").save(lake.path("day_totals"))
    new = rows((5, "c", LARGE), (5, "c", LARGE), (5, "gone", 4), (5, "gone", -4))
    DayFiles(Job(spark, lake, print), ["item_id"]).replace(
        [(5, 6)], [ArrowRows.of(new)], MostRows(4, 4), "done"
    )
    found = sorted((row["_day"], row["item_id"], row["total"]) for row in site.rows("day_totals"))
    assert found == [(-1, "a", 1), (5, "c", Decimal("19999999999999999999998.000002")), (6, "b", 3)]
    files = lake.files("day_totals")
    assert sorted(files["min._day"].to_pylist()) == sorted(files["max._day"].to_pylist()) == [-1, 5, 6]


def test_a_dimension_may_be_named_as_arrow_names_a_sum():
    rows = pa.table({"total_sum": ["x", "x"], "total": [LARGE, LARGE]})
    assert added_up(["total_sum"], rows).to_pylist() == [
        {"total_sum": "x", "total": Decimal("19999999999999999999998.000002")}
    ]
