"""Sends batches of writes. hiredis or Arrow packs them, several times as fast as redis-py does."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import hiredis
from redis import RedisCluster, RedisError

from hitparade.serving.plans import Command, in_batches

_MULTI = hiredis.pack_command(("MULTI",))
_EXEC = hiredis.pack_command(("EXEC",))
_COMMANDS_PER_ROUND_TRIP = 2000


class PackedCommand(NamedTuple):
    key: str
    """It decides which node of a Cluster gets the command."""
    packed: bytes


def pack(*words: Any) -> PackedCommand:
    """Packs a command that has one key. The words are texts, bytes or integers."""
    key = words[3] if words[0] == "EVAL" else words[1]
    return PackedCommand(key, hiredis.pack_command(words))


def pack_with(key: str, start: tuple[Any, ...], count: int, arguments: memoryview) -> PackedCommand:
    """Packs the words of `start`, and appends `count` arguments that are packed already."""
    words = hiredis.pack_command(start).partition(b"\n")[2]
    return PackedCommand(key, b"".join((b"*%d\r\n" % (len(start) + count), words, arguments)))


def write_all(client: Any, commands: Iterable[Command]) -> list[Any]:
    """Packs any number of commands, sends them in batches as `send` does, and returns their replies."""
    replies = []
    for batch in in_batches(commands, _COMMANDS_PER_ROUND_TRIP):
        replies += send(client, [pack(*command) for command in batch])
    return replies


def send(client: Any, commands: Sequence[PackedCommand], *, is_atomic: bool = False) -> list[Any]:
    """Sends the commands in one round trip, and returns their replies, whose texts may be bytes.

    The commands must be repeatable. Only a single server can run them atomically.
    """
    try:
        if isinstance(client, RedisCluster):
            return _send_to_nodes(client, commands)
        if is_atomic:
            return _raising(_exchange(client, [_MULTI, *(each.packed for each in commands), _EXEC])[-1])
        return _exchange(client, [each.packed for each in commands])
    except RedisError:
        # The client's own pipeline reconnects, follows a slot that has moved, and names a refusal.
        pipeline = client.pipeline(transaction=is_atomic)
        for name, *arguments in _unpacked(commands):
            pipeline.execute_command(name.decode(), *arguments)
        return list(pipeline.execute())


def _send_to_nodes(client: Any, commands: Sequence[PackedCommand]) -> list[Any]:
    by_node: dict[str, list[int]] = defaultdict(list)
    replies: dict[int, Any] = {}
    for number, each in enumerate(commands):
        by_node[client.get_node_from_key(each.key).name].append(number)
    for name, numbers in by_node.items():
        server = client.get_redis_connection(client.get_node(node_name=name))
        replies.update(zip(numbers, _exchange(server, [commands[n].packed for n in numbers]), strict=True))
    return [replies[number] for number in range(len(commands))]


def _exchange(server: Any, commands: Sequence[bytes]) -> list[Any]:
    connection = server.connection_pool.get_connection()
    try:
        connection.send_packed_command([b"".join(commands)])
        return [connection.read_response(disable_decoding=True) for _ in commands]
    except BaseException:
        connection.disconnect()  # Its next user would get the replies that are still to come.
        raise
    finally:
        server.connection_pool.release(connection)


def _raising(replies: list[Any]) -> list[Any]:
    """A transaction returns the errors of its commands among their replies."""
    for reply in replies:
        if isinstance(reply, RedisError):
            raise reply
    return replies


def _unpacked(commands: Sequence[PackedCommand]) -> Iterator[list[bytes]]:
    reader = hiredis.Reader()
    for each in commands:
        reader.feed(each.packed)
        yield reader.gets()
