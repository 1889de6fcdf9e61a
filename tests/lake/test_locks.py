from concurrent.futures import ThreadPoolExecutor

from support.site import wait_for


def test_a_waiter_goes_before_a_holder_that_asks_again(offline):
    lake = offline.lake
    order = []

    def take(name):
        with lake.lock("log"):
            order.append(name)

    with ThreadPoolExecutor(1) as pool:
        with lake.lock("log"):
            assert not lake.is_awaited("log")
            pool.submit(take, "waiter")
            wait_for(lambda: lake.is_awaited("log"), "the waiter")
        take("holder")
    assert order == ["waiter", "holder"]
