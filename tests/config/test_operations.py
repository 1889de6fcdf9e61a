import pytest

from hitparade.core.clock import DAY
from hitparade.core.errors import InputError
from support.site import SHOP


def test_a_setting_replaces_only_its_own_default(offline):
    before = offline.deployment.definition
    offline.define(
        SHOP
        + "gates: {order: warn, fields: off, churn: off, quarantined: {warn: off}, volume: {block: 20}}\n"
        "retention: {events: 30d}"
    )
    gates = offline.deployment.gates
    retention = offline.deployment.retention
    assert gates.rules == {"schema": "block", "ranks": "block", "order": "warn", "items": "block"}
    assert gates.thresholds == {
        "volume": {"warn": 5, "block": 20},
        "quarantined": {"block": 0.25},
        "duplicates": {"warn": 0.2},
    }
    assert (retention.events, retention.snapshots, retention.versions) == (30 * DAY, None, DAY)
    assert offline.deployment.definition == before


def test_all_gates_can_be_off(offline):
    offline.define(SHOP + "gates: off")
    assert (offline.deployment.gates.rules, offline.deployment.gates.thresholds) == ({}, {})


@pytest.mark.parametrize(
    ("setting", "text"),
    [
        ("gates: {quarantine: off}", "did you mean 'quarantined'"),
        ("gates: {ranks: blok}", "did you mean 'block'"),
        ("gates: {churn: 0.5}", "expected off, or limits such as"),
        ("gates: {duplicates: {block: 25}}", "expected a share from 0 to 1"),
        ("gates: {volume: {block: 0.5}}", "expected a factor above 1"),
        ("retention: {events: 30}", "is not a duration"),
        ("retention: {versions: 10m}", "expected 1h to 7d"),
        ("retention: {events: 6m}", "retention.events: '6m' is in minutes.* For 6 months, write 183d"),
        ("retention: {snapshots: 12m}", "For 12 months, write 365d"),
        ("retention: {quarantine: 23h}", "'23h' is less than 1d.* 6 months are 183d"),
        ("kafka: {retention: 1m}", "For 1 month, write 31d"),
    ],
)
def test_a_bad_setting_is_refused(offline, setting, text):
    offline.define(SHOP + setting)
    with pytest.raises(InputError, match=text):
        _ = offline.deployment


def test_past_periods_are_not_kept_for_minutes_that_were_meant_as_months(offline):
    chart = "windows: {day: {calendar: day}}\ncharts: {best: {max: 1, every_item: {keep_past: %s}}}"
    offline.define(chart % "2h")
    assert offline.deployment.charts["best"].every_item.keep_past == DAY // 12
    offline.define(chart % "3m")
    with pytest.raises(InputError, match="For 3 months, write 92d"):
        _ = offline.deployment
