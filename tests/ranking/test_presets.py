from decimal import Decimal

from support.site import NOON


def test_bestsellers_cap_a_device_an_address_and_an_account_and_refunds_apart(spark, offline):
    def event(kind, item, value=None, **metadata):
        return {"event_type": kind, "item_id": item, "value": value, "timestamp": NOON, "metadata": metadata}

    offline.config = "bestsellers"
    boards = offline.rank(
        [
            *(event("download", "same device", device_id="d") for _ in range(5)),
            *(event("download", "same address", device_id=n, ip="i") for n in range(100)),
            *(event("purchase", "same account", 10, user_id="u", verified=True) for _ in range(30)),
            event("purchase", "same account", -10, user_id="u", verified=True),
            *(event("purchase", "rival", value, user_id="v") for value in [10, -10] * 30),
            event("purchase", "rival", 5, user_id="w"),
        ]
    )
    assert boards["downloads", "day", "all", "all"] == [("same address", 60), ("same device", 1)]
    assert boards["revenue", "hour", "all", "all"] == [("same account", 190), ("rival", 5)]


def test_the_feed_weighs_actions_once_an_hour_and_ignores_bots_and_authors(spark, offline):
    def act(kind, user, item="post", scope="a", ts=NOON - 12 * 3600, **more):
        return {
            "type": kind,
            "user_id": user,
            "item_id": item,
            "scope": scope,
            "author": "me",
            "ts": ts,
            **more,
        }

    offline.config = "feed"
    events = [act(kind, "u") for kind in ("view", "view", "reaction", "comment", "share")]
    events += [act("comment", "me"), act("comment", "b", is_bot=True), act("view", "v", scope=None)]
    events += [act("view", "busy", f"post{n}", "b", NOON - 1) for n in range(300)]
    boards = offline.rank(events, NOON)
    assert (boards["posts", "week", "a"], boards["posts", "popular", "a"]) == (
        [("post", 9)],
        [("post", Decimal("4.5"))],
    )
    assert (len(boards["posts", "week", "b"]), len(boards)) == (200, 4)
