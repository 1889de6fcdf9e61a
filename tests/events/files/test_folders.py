"""Delta tables and partitioned folders are read as what they are."""

import json
import uuid

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

from hitparade.core.errors import InputError
from support.reading import T, deployment_with, from_file, sent_and_read

COUNTRY = "fields: {country: label}"


def sales(*items, country="us"):
    return pa.Table.from_pylist([{"item_id": item, "ts": T, "country": country} for item in items])


def test_a_delta_table_gives_its_present_rows(tmp_path):
    path = tmp_path / "lake" / "sales"
    write_deltalake(path, sales("replaced"), partition_by=["country"])
    write_deltalake(path, sales("kept", "deleted", country="de"), mode="overwrite")
    DeltaTable(path).delete("item_id = 'deleted'")
    for folder in (path, path.parent):
        assert from_file(folder, deployment_with(COUNTRY), "item_id", "country") == [("kept", "de")]
    with pytest.raises(InputError, match="part of a Delta table"):
        from_file(path / "country=us", deployment_with(COUNTRY))


def test_deletion_vectors_renamed_columns_and_lists_of_a_table_that_spark_wrote(tmp_path, spark):
    table = f"delta.`{tmp_path / 'orders'}`"
    properties = "'delta.enableDeletionVectors' = true, 'delta.columnMapping.mode' = 'name'"
    columns = f"id, timestamp_seconds({T}) AS at, array(struct('a' || id AS sku)) AS lines"
    rows = f"SELECT {columns} FROM range(0, 3, 1, 1)"
    spark.sql(f"CREATE TABLE {table} USING delta TBLPROPERTIES ({properties}) AS {rows}")
    spark.sql(f"DELETE FROM {table} WHERE id = 1")
    spark.sql(f"ALTER TABLE {table} RENAME COLUMN at TO ts")
    deployment = deployment_with("columns: {event_id: id, item_id: lines.sku}\neach: lines")
    assert from_file(tmp_path / "orders", deployment, "event_id", "item_id", "ts") == [
        (f"{n}:0", f"a{n}", "2025-06-10T12:00:00") for n in (0, 2)
    ]


@pytest.mark.parametrize("kind", ["csv", "json", "parquet"])
def test_a_partition_gives_its_columns_to_files_that_are_otherwise_equal(tmp_path, kind):
    for country in ("c%C3%B4te%2Fsud", "us", "__HIVE_DEFAULT_PARTITION__"):
        (folder := tmp_path / "ts=2025-06-10" / f"Country={country}").mkdir(parents=True)
        if kind == "parquet":
            pq.write_table(pa.table({"event_id": [country], "item_id": ["a"]}), folder / "part")
        else:
            (folder / "part").write_text("item_id\na\n" if kind == "csv" else json.dumps({"item_id": "a"}))
    expected = [(country, "2025-06-10T00:00:00") for country in (None, "côte/sud", "us")]
    assert from_file(tmp_path, deployment_with(COUNTRY), "country", "ts") == expected
    assert sent_and_read(tmp_path, deployment_with(COUNTRY), "country", "ts") == expected


def test_a_uuid_is_its_usual_text_and_a_list_is_no_item(tmp_path):
    number = uuid.UUID(int=2**127 + 5)
    columns = {"item_id": pa.array([number.bytes], pa.uuid()), "ts": [T], "tags": [["a"]]}
    pq.write_table(pa.table(columns), path := tmp_path / "table", store_schema=False)
    assert from_file(path, deployment_with(""), "item_id") == [(str(number),)]
    with pytest.raises(InputError, match=r"'tags' is a list.*labels.*`each`"):
        from_file(path, deployment_with("columns: {item_id: tags}"))
