"""Asks Redis for many things in one round trip.

A plan is a generator that yields the commands of one round trip, and is sent their replies. So what to ask
Redis and what to make of the answers is written once, for blocking and asynchronous readers alike.
"""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any, TypeAlias, TypeVar

BOARDS_PER_ROUND_TRIP = 200

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
Command: TypeAlias = tuple[str | int, ...]
Plan: TypeAlias = Generator[Sequence[Command], list[Any], _Result]


def one(*command: str | int) -> Plan[Any]:
    (reply,) = yield [command]
    return reply


def together(*plans: Plan[Any]) -> Plan[list[Any]]:
    """Runs the plans in shared round trips, and returns their results."""
    results: list[Any] = [None] * len(plans)
    replies: dict[int, Any] = dict.fromkeys(range(len(plans)))
    while replies:
        asked = {}
        for number, own in replies.items():
            try:
                asked[number] = plans[number].send(own)
            except StopIteration as end:
                results[number] = end.value
        answers = iter((yield [command for own in asked.values() for command in own]) if asked else ())
        replies = {number: list(islice(answers, len(own))) for number, own in asked.items()}
    return results


def in_batches(items: Iterable[_Item], size: int = BOARDS_PER_ROUND_TRIP) -> Iterator[list[_Item]]:
    """Does the work of `itertools.batched`, which Python 3.11 lacks."""
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


def round_trip(client: Any, commands: Iterable[Command]) -> Any:
    """Returns the decoded replies to the commands. With an asynchronous client, await the result."""
    pipeline = client.pipeline(transaction=False)
    for command in commands:
        pipeline.execute_command(*command)
    return pipeline.execute()


def run_on(client: Any, plan: Plan[_Result]) -> _Result:
    return run_plan(plan, partial(round_trip, client))


def run_plan(plan: Plan[_Result], execute: Callable[[Sequence[Command]], list[Any]]) -> _Result:
    replies: Any = None
    while True:
        try:
            commands = plan.send(replies)
        except StopIteration as end:
            result: _Result = end.value
            return result
        replies = execute(commands)
