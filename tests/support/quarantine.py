"""Making a quarantine with no Spark."""

import json
from dataclasses import asdict

import pyarrow as pa
from deltalake import CommitProperties, Transaction, write_deltalake

from hitparade.lake.head import TRANSACTION, Head


def fill(site, rejects, log_ends_at):
    lake = site.lake
    lake.add_rows("quarantine", rejects)
    nothing = pa.schema(lake.open("events").schema().to_arrow()).empty_table()
    note = {"userMetadata": json.dumps(asdict(Head(log_ends_at)))}
    commit = CommitProperties(note, app_transactions=[Transaction(TRANSACTION, log_ends_at)])
    write_deltalake(lake.path("events"), nothing, mode="append", commit_properties=commit)
    return lake
