"""Making a quarantine with no Spark."""

import json

import pyarrow as pa
from deltalake import CommitProperties, Transaction, write_deltalake

from hitparade.lake.head import TRANSACTION

_COLUMNS = ["reason", "raw", "arrived_at", "log_source", "log_offset", "log_position"]


def fill(site, rejects, log_ends_at):
    lake = site.lake
    lake.add_rows("quarantine", rejects)
    nothing = pa.schema(lake.open("events").schema().to_arrow()).empty_table()
    note = {"userMetadata": json.dumps({"position": log_ends_at})}
    commit = CommitProperties(note, app_transactions=[Transaction(TRANSACTION, log_ends_at)])
    write_deltalake(lake.path("events"), nothing, mode="append", commit_properties=commit)
    return lake


def as_first_released(lake):
    stored = pa.schema(lake.open("quarantine").schema().to_arrow())
    rows = pa.Table.from_pylist(lake.rows("quarantine"), stored).select(_COLUMNS)
    write_deltalake(lake.path("quarantine"), rows, mode="overwrite", schema_mode="overwrite")
