"""Permission checks that run out of time."""

import pytest

from support.feed import feed, items, permission_server

pytestmark = pytest.mark.release


def test_nothing_is_shown_if_the_endpoint_is_slow(site, spark):
    with permission_server() as (url, _), feed(site, spark, f"url: '{url}'", timeout="2s") as (_, popular):
        refusal = popular("slow")
        assert (refusal.status_code, "post" in refusal.text) == (503, False)


@pytest.mark.parametrize("function", ["may_see", "awaited"])
def test_nothing_is_shown_if_a_callable_is_slow_or_fails(site, spark, function):
    with feed(site, spark, f"callable: 'checks:{function}'", timeout="2s") as (_, popular):
        assert items(popular("ann", k=2)) == ["post7", "post17"]
        assert [popular(viewer).status_code for viewer in ("broken", "mapping", "slow")] == [503] * 3
