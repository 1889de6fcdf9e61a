"""Listing the quarantine, with no Spark."""

import json
import subprocess
import sys

from hitparade.core.clock import SECOND
from hitparade.lake.quarantine import Rejects, rejects_by_reason
from support.quarantine import fill
from support.site import NOON


def reject(reason, position, offset, raw="x", **more):
    place = {"log_position": position, "log_source": "kafka:t:0", "log_offset": offset}
    return {"reason": reason, "raw": raw, "arrived_at": (NOON + position) * SECOND, **place, **more}


def test_rejects_are_listed_by_reason_with_the_latest_example(offline):
    rows = [reject("rare", 1, 0), reject("usual", 3, 9, "é" * 2000), reject("usual", 2, 5)]
    assert rejects_by_reason(fill(offline, rows, log_ends_at=3)) == [
        Rejects("usual", 2, (NOON + 2) * SECOND, (NOON + 3) * SECOND, "é" * 1000, "kafka:t:0", 9),
        Rejects("rare", 1, (NOON + 1) * SECOND, (NOON + 1) * SECOND, "x", "kafka:t:0", 0),
    ]


def test_only_what_the_log_has_committed_decides(offline):
    rows = [
        reject("replayed", 1, 0, replayed_in=2),
        reject("its replay died", 1, 1, replayed_in=3),
        reject("its append died", 3, 2),
    ]
    assert [each.reason for each in rejects_by_reason(fill(offline, rows, 2))] == ["its replay died"]


def test_the_command_shows_a_table_or_json(offline):
    assert rejects_by_reason(offline.lake) == []
    assert offline.run("quarantine").out == "The quarantine is empty.\n"
    fill(offline, [reject("ts is missing", 1, 7, "\x1b[2J")], 1)
    table = offline.run("quarantine").out
    assert "1  2025-01-01T12:00:01Z  2025-01-01T12:00:01Z  ts is missing\n" in table
    assert "kafka:t:0:7: \\x1b[2J" in table
    (listed,) = json.loads(offline.run("quarantine", "--format", "json").out)
    assert (listed["count"], listed["last_arrival"], listed["example"]) == (1, NOON + 1, "\x1b[2J")


def test_the_listing_imports_no_spark():
    code = "import sys, hitparade.cli.commands.quarantine; sys.exit('pyspark' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
