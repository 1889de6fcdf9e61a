"""Zones and bare numbers, which read the same in a file and in a message."""

import json

import pytest

from support.reading import deployment_with, from_file, from_messages

NOON = "2025-06-10T12:00:00"
LONDON = "timezone: Europe/London"
LOS_ANGELES = "timezone: America/Los_Angeles"


@pytest.mark.parametrize(
    ("settings", "time", "expected"),
    [
        (LONDON, "2025-06-10 13:00 BST", NOON),
        (LONDON, "2025-06-10 12:00 GMT", NOON),
        ("timezone: Asia/Shanghai", "2025-06-10 20:00:00 CST", NOON),
        ("timezone: Asia/Kolkata", "2025-06-10 17:30:00 IST", NOON),
        ("timezone: Europe/Dublin", "2025-06-10 13:00:00 IST", NOON),
        ("timezone: Asia/Manila", "2025-06-10 20:00:00 PST", NOON),
        ("timezone: Australia/Sydney", "2025-06-10 22:00:00 AEST", NOON),
        (LOS_ANGELES, "2025-11-02 01:30:00 PDT", "2025-11-02T08:30:00"),
        (LOS_ANGELES, "2025-11-02 01:30:00 PST", "2025-11-02T09:30:00"),
        (LOS_ANGELES, "2025-01-10 06:00:00 CST", "2025-01-10T12:00:00"),
        ("", "Mar 1, 2025 1:00:00 AM PST", "2025-03-01T09:00:00"),
        ("", "Jun 10, 2025 5:00 a.m. PDT", NOON),
        ("", "June 10, 2025 at 2pm CEST", NOON),
        ("", "Tue Jun 10 08:00:00 EDT 2025", NOON),
        ("", "2025-06-10 2:00:00.000 PM +02:00", NOON),
        ("", "2025-06-10 12:00 AM Europe/Berlin", "2025-06-09T22:00:00"),
        ("", "2025-06-10 14:00:00 +0200 CEST", NOON),
        ("", "Tue Jun 10 2025 14:00:00 GMT+0200 (Central European Summer Time)", NOON),
        (LONDON, "2025-06-10 UTC", "2025-06-10T00:00:00"),
        ("", 1_749_556_800_123_456_789, f"{NOON}.123456"),
        ("", "1.7495568e18", NOON),
        (f"{LONDON}\ntime_numbers: epoch_days", 20249, "2025-06-09T23:00:00"),
        ("time_numbers: epoch_days", 1_749_556_800, NOON),
        ("time_numbers: yyyymmdd", 20250610, "2025-06-10T00:00:00"),
        ("time_numbers: yyyymmdd", 202506101200, NOON),
        ("time_numbers: yyyymmdd", 20250610120000, NOON),
        ("time_numbers: yyyymmdd", "20250610 12:00", NOON),
        ("time_numbers: spreadsheet", "45818.5", NOON),
        ("time_numbers: epoch", 20250610, "1970-08-23T09:10:10"),
    ],
)
def test_a_time_is_read(tmp_path, settings, time, expected):
    deployment = deployment_with(settings)
    (path := tmp_path / "events").write_text(f"item_id\tts\na\t{time}\n")
    assert from_file(path, deployment, "ts") == [(expected,)]
    assert from_messages([json.dumps({"item_id": "a", "ts": time})], deployment, "ts") == [(expected,)]


@pytest.mark.parametrize(
    ("settings", "time", "named"),
    [
        ("", "2025-06-10 12:00:00 BST", "the zone BST"),
        (LONDON, "2025-06-10 12:00:00 CST", "the zone CST"),
        (LONDON, "Jun 10, 2025 1:00 PM IST", "the zone IST"),
        ("", "10/13/2025 1:00 PM ET", "the zone ET"),
        ("", 20250610, "`time_numbers`"),
        ("", 202506101200, "`time_numbers`"),
        ("", 19877, "`time_numbers`"),
        ("", 0, "`time_numbers`"),
        ("", "0000020250", "`time_numbers`"),
        ("time_numbers: epoch_days", 20250610, "`time_numbers`"),
    ],
)
def test_a_time_that_could_be_misread_is_rejected_by_name(settings, time, named):
    (reason,) = from_messages([json.dumps({"item_id": "a", "ts": time})], deployment_with(settings), "ts")
    assert named in reason
