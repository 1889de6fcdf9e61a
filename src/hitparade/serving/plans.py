"""A plan is a generator: it yields the commands of one round trip, and is sent their replies.

So what to ask Redis and what to make of the answers is written once, for every reader.
"""

from collections.abc import Callable, Generator, Sequence
from typing import Any, TypeAlias, TypeVar

_Result = TypeVar("_Result")
Command: TypeAlias = tuple[str | int, ...]
Plan: TypeAlias = Generator[Sequence[Command], list[Any], _Result]


def one(*command: str | int) -> Plan[Any]:
    (reply,) = yield [command]
    return reply


def as_pipeline(client: Any, commands: Sequence[Command]) -> Any:
    pipeline = client.pipeline(transaction=False)
    for command in commands:
        pipeline.execute_command(*command)
    return pipeline


def run_plan(plan: Plan[_Result], round_trip: Callable[[Sequence[Command]], list[Any]]) -> _Result:
    replies: Any = None
    while True:
        try:
            commands = plan.send(replies)
        except StopIteration as end:
            result: _Result = end.value
            return result
        replies = round_trip(commands)
