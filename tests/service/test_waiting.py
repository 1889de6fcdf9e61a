"""Writes that wait for their effect, through the Python client and a running stream."""

import asyncio
import time
from decimal import Decimal

import pytest

from hitparade import InputError
from hitparade.client import AsyncWriter, UnavailableError, Writer
from support.service import serving, streaming, tokens

GAME = """
fields: {points: integer, amount: integer, region: label}
windows: {all: {all_time: true}}
charts:
  best: {max: points, by: [region], every_item: true}
  tally: {sum: amount, every_item: true}
"""


@pytest.mark.parametrize(
    "producer",
    [
        pytest.param("kafka-python", marks=pytest.mark.slow),
        pytest.param("confluent", marks=pytest.mark.release),
    ],
)
def test_a_write_answers_with_its_own_effect(site, producer):
    site.define(GAME + f"service: {{longest_wait: 1m, producer: {producer}, no_wait: [like]}}")
    with streaming(site), serving(site, "--open") as http, Writer(str(http.base_url)) as writer:
        values = [writer.increment("../a b", 2, wait=True, type="like").counter.value for _ in range(5)]
        assert values == [2, 4, 6, 8, 10]
        assert writer.decrement("..", 3, wait=True, ts=time.time() + 3).counter.value == -3
        writer.increment("huge", 2**63 - 1)
        assert "overflowed" in writer.increment("huge", wait=True).error

        writer.score("best", "ann", 90, region="us")
        rank = writer.score("best", "bob", 70, wait=True, region="eu").rank
        assert (rank.rank, rank.total, rank.score) == (2, 2, Decimal(70))
        assert writer.score("best", "bob", 5, wait=True, board={"region": "eu"}, region="eu").rank.rank == 1

        async def together():
            async with AsyncWriter(str(http.base_url)) as many:
                return await asyncio.gather(*(many.increment(f"c{n}", n, wait=True) for n in range(30)))

        assert [receipt.counter.value for receipt in asyncio.run(together())] == list(range(30))


@pytest.mark.release
def test_a_score_that_is_held_for_review_has_no_effect_to_tell(site):
    site.define(GAME + "review: points > 1000\nservice: {longest_wait: 1m}")
    with streaming(site), serving(site, "--open") as http, Writer(str(http.base_url)) as writer:
        assert writer.score("best", "ann", 90, wait=True).rank.rank == 1
        assert writer.score("best", "ann", 9000, wait=True).rank is None


def test_with_no_stream_a_write_is_taken_and_a_wrong_one_is_not(site):
    site.define(GAME + "service: {longest_wait: 1s}")
    with serving(site, env=tokens("write")) as http, Writer(str(http.base_url), "write-s3cret") as writer:
        receipt = writer.increment("a", wait=True, event_id="e1")
        assert (receipt.event_id, receipt.counter) == ("e1", None)
        assert writer.send({"event_id": "e2", "item_id": "a", "amount": Decimal("1E+2")}).event_id == "e2"
        batch = writer.send_all([{"event_id": "e3", "item_id": "a"}, {"item_id": "a", "amount": "x"}])
        assert (batch.event_ids, batch.refused[0].field) == (["e3", None], "amount")
        with pytest.raises(InputError, match="unknown window"):
            writer.score("best", "ann", 1, wait=True, board={"window": "week"})
        with Writer(str(http.base_url), "wrong") as stranger, pytest.raises(InputError, match="write token"):
            stranger.increment("a")
        assert sum(each.end_offset for each in site.broker.existing_partitions()) == 3
        http.process.terminate()
        http.process.wait()
        with pytest.raises(UnavailableError, match="may still have arrived"):
            writer.increment("a")
