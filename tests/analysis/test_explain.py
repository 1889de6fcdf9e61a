from support.archive import answer
from support.site import NOON, SHOP, iso, sale


def test_only_the_boards_own_events_are_counted_as_over_a_limit(site):
    site.define(SHOP.replace("top: 3", "limits: [{per: [item_id], every: 52w}]"))
    ages = {"first": 9000, "old": 8000, "capped": 60, "early": -60}
    events = [sale(name, "a", 1, NOON - age, shop="us") for name, age in ages.items()]
    site.load([*events, sale("abroad", "a", 1, shop="de")])
    found = answer(site, "explain", "sales", "hour", "a", "shop=us", "--as-of", iso(NOON))
    counts = {verdict: group["count"] for verdict, group in found["events"].items()}
    assert counts == {"limit": 1, "other_place": 1, "before_window": 2, "after_window": 1}
