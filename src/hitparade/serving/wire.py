"""Sends Redis commands that hiredis or Arrow has packed, several times as fast as redis-py packs them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, cast

import hiredis
from redis import RedisCluster, RedisError

_MULTI = hiredis.pack_command(("MULTI",))
_EXEC = hiredis.pack_command(("EXEC",))


class Command(NamedTuple):
    key: str
    packed: bytes


def whole_command(key: str, *words: str | bytes | int) -> Command:
    return Command(key, hiredis.pack_command(cast(Any, words)))


def command(key: str, start: tuple[str | int, ...], count: int, arguments: memoryview) -> Command:
    """The words of `start`, followed by `count` packed arguments."""
    words = hiredis.pack_command(cast(Any, start)).partition(b"\n")[2]
    return Command(key, b"".join((b"*%d\r\n" % (len(start) + count), words, arguments)))


def send(client: Any, commands: Sequence[Command], *, is_atomic: bool = False) -> list[Any]:
    """Returns their replies. The commands must be repeatable, and only a single server can be atomic."""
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


def _send_to_nodes(client: Any, commands: Sequence[Command]) -> list[Any]:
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
        connection.disconnect()  # its next user would get the replies that are still to come
        raise
    finally:
        server.connection_pool.release(connection)


def _raising(replies: list[Any]) -> list[Any]:
    """A transaction returns the errors of its commands among their replies."""
    for reply in replies:
        if isinstance(reply, RedisError):
            raise reply
    return replies


def _unpacked(commands: Sequence[Command]) -> Iterator[list[bytes]]:
    reader = hiredis.Reader()
    for each in commands:
        reader.feed(each.packed)
        yield reader.gets()
