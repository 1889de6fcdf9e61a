"""The quarantine as the first release stored it."""

import pyarrow as pa
from deltalake import write_deltalake

_COLUMNS = ["reason", "raw", "arrived_at", "log_source", "log_offset", "log_position"]


def as_first_released(lake):
    stored = pa.schema(lake.open("quarantine").schema().to_arrow())
    rows = pa.Table.from_pylist(lake.rows("quarantine"), stored).select(_COLUMNS)
    write_deltalake(lake.path("quarantine"), rows, mode="overwrite", schema_mode="overwrite")
