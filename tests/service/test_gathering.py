import asyncio

from hitparade.config.loader import load_deployment
from hitparade.service.admission import Admission
from hitparade.service.gathering import Gathering


class Watched(Admission):
    def __init__(self):
        super().__init__(load_deployment("appstore"))
        self.calls = []

    def judge(self, messages, arrival):
        self.calls.append(len(messages))
        return super().judge(messages, arrival)


def test_events_that_arrive_together_share_a_call_and_each_gets_its_own_verdict():
    async def post(gathering):
        bodies = [b'{"app_id": "a"}', b'{"app_id": "gone"}', b"{}", b'{"app_id": "b"}']
        first, gone, *others = (asyncio.create_task(gathering.judge(body)) for body in bodies)
        await asyncio.sleep(0)
        gone.cancel()
        return [*await asyncio.gather(first, *others), await gathering.judge(b'{"app_id": "c"}')]

    admission = Watched()
    verdicts = asyncio.run(post(Gathering(admission)))
    assert [verdict[1] for verdict in verdicts] == ["a", "app_id is missing", "b", "c"]
    assert admission.calls == [3, 1]


def test_a_failure_reaches_every_request():
    async def post(gathering):
        return await asyncio.gather(gathering.judge(None), gathering.judge(b"{}"), return_exceptions=True)

    assert [type(each) for each in asyncio.run(post(Gathering(Watched())))] == [TypeError, TypeError]
