"""Final boards under `lock_after`."""

import pytest

from support.site import NOON, iso, sale

DAY = 86_400
MIDNIGHT = NOON + DAY // 2
TOKYO = MIDNIGHT - 9 * 3600
LOCKED = """
timezones: {shop: {jp: Asia/Tokyo}}
fields: {shop: label, amount: integer}
gates: off
windows: {day: {calendar: day, lock_after: 2d}}
charts: {sales: {sum: amount, by: [shop], rollup: []}}
"""


@pytest.mark.slow
def test_a_final_follows_late_events_until_its_lock_and_then_only_erasure(site):
    def final():
        return site.snapshot(TOKYO, "shop", "item_id", "score", "is_final", window="day")

    def withheld():
        names = ("item_id", "rank", "withheld_rank", "withheld_score")
        return sorted(tuple(row[n] for n in names) for row in site.rows("withheld") if row["shop"] == "jp")

    site.define(LOCKED)
    site.load([sale(1, "a", 5, shop="jp"), sale(2, "b", 3, shop="jp"), sale(3, "c", 1, shop="de")])
    site.hourly(NOON)
    site.hourly(TOKYO + 60)
    site.load([sale(4, "b", 1, shop="jp")])
    site.nightly(TOKYO + DAY)
    settled = [("jp", "a", 5, True), ("jp", "b", 4, True)]
    assert (final(), withheld()) == (settled, [])
    site.load([sale(5, "b", 2, shop="jp")])
    site.nightly(TOKYO + 2 * DAY)
    assert (final(), withheld()) == (settled, [("a", 1, 2, 5), ("b", 2, 1, 6)])

    site.define(LOCKED.replace("sum: amount", "sum: 1").replace(", lock_after: 2d", ""))
    site.hourly(TOKYO + 2 * DAY + 60)
    site.run("batch", "hourly", "--as-of", iso(TOKYO), "--redefine-finals")
    assert [row for row in final() if row[0] == "jp"] == settled
    assert withheld() == [("a", 1, 2, 1), ("b", 2, 1, 3)]
    site.run("erase", "--item", "a", "--yes")
    assert ([row for row in final() if row[0] == "jp"], withheld()) == (settled[1:], [("b", 2, 1, 3)])
