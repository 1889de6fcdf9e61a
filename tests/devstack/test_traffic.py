from collections import Counter

import pytest

from hitparade.core.clock import DAY, HOUR, MINUTE
from hitparade.devstack.demo.traffic import AppLaunch, Traffic

START = 20_000 * DAY
LAUNCH = AppLaunch("new", "games", START + 12 * HOUR, 500, MINUTE)


@pytest.fixture(scope="module")
def day():
    return Traffic(7, apps=1000, per_second=1, launches=[LAUNCH]).between(START, START + DAY).to_pylist()


def test_a_seed_decides_the_traffic():
    first, again, other = (Traffic(seed, 100, 1).between(START, START + HOUR) for seed in (1, 1, 2))
    assert first == again != other


def test_apps_and_countries_follow_zipf_and_evenings_are_busiest(day):
    apps = Counter(e["app_id"] for e in day)
    countries = Counter(e["country"] for e in day)
    hours = Counter(e["ts"] // 3_600_000 % 24 for e in day)
    assert apps["app_1"] / apps["app_10"] == pytest.approx(10, rel=0.15)
    assert countries["us"] / countries["jp"] == pytest.approx(2**1.3, rel=0.1)
    assert hours[19] / hours[7] == pytest.approx(3, rel=0.15)


def test_it_has_duplicates_refunds_late_events_and_the_launch(day):
    assert 1 - len({e["event_id"] for e in day}) / len(day) == pytest.approx(0.01, rel=0.2)
    assert any(e["type"] == "purchase" and e["revenue"].startswith("-") for e in day)
    assert any(e["ts"] * 1000 < START for e in day)
    launched = {e["event_id"]: e["ts"] * 1000 - LAUNCH.start for e in day if e["app_id"] == "new"}
    assert len(launched) == 500
    assert 0 <= min(launched.values()) < max(launched.values()) < 20 * MINUTE
