"""Carries calls to a shard, as pickles over TLS.

Each stream makes one certificate for itself, and both ends must show it. So nothing is unpickled that comes
from anyone else.
"""

import pickle
import socket
import ssl
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from tempfile import NamedTemporaryFile
from typing import Any, TypeAlias

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from hitparade.core.errors import HitparadeError
from hitparade.runtime.spark.retries import SHARD_LOST

ShardAddress: TypeAlias = tuple[str, int]

_BUFFER = 1 << 16
_CONNECT_S = 30
# A machine that vanishes sends no goodbye. These give up on it after 90 seconds, also with data in flight.
_KEEPALIVE = {"TCP_KEEPIDLE": 30, "TCP_KEEPINTVL": 10, "TCP_KEEPCNT": 6, "TCP_USER_TIMEOUT": 90_000}


class ShardLostError(HitparadeError):
    """A shard cannot be reached, or its state can no longer be trusted. The argument gives the cause."""

    def __str__(self) -> str:
        return (
            f"{SHARD_LOST} ({self.args[0]}). If that keeps happening, the system may be ending it for lack "
            "of memory: add memory or executors."
        )


def new_credentials() -> bytes:
    """Returns a new private key and its certificate, as PEM."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=hitparade")
    lifetime = datetime(2000, 1, 1, tzinfo=UTC), datetime(9999, 1, 1, tzinfo=UTC)
    builder = x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number(), *lifetime)
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return private + builder.sign(key, hashes.SHA256()).public_bytes(pem)


@lru_cache(2)  # A worker runs one task after another.
def tls_context(credentials: bytes, *, is_server: bool) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if is_server else ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_REQUIRED
    with NamedTemporaryFile() as file:  # `ssl` takes a key only from a file
        file.write(credentials)
        file.flush()
        context.load_cert_chain(file.name)
        context.load_verify_locations(file.name)
    return context


class Channel:
    def __init__(self, plain: socket.socket, context: ssl.SSLContext, *, is_server: bool) -> None:
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        plain.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, True)
        for name in _KEEPALIVE.keys() & set(dir(socket)):
            plain.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), _KEEPALIVE[name])
        plain.settimeout(_CONNECT_S)
        self._socket = context.wrap_socket(plain, server_side=is_server)
        self._socket.settimeout(None)
        self._reader = self._socket.makefile("rb", _BUFFER)
        self._writer = self._socket.makefile("wb", _BUFFER)

    def send(self, message: object) -> None:
        pickle.dump(message, self._writer, protocol=5)
        self._writer.flush()

    def receive(self) -> Any:
        return pickle.load(self._reader)

    def close(self) -> None:
        for each in (self._writer, self._reader, self._socket):
            with suppress(OSError):
                each.close()


@dataclass(frozen=True, repr=False)
class Directory:
    """Holds all that it takes to reach the shards."""

    addresses: Sequence[ShardAddress]
    credentials: bytes

    def __len__(self) -> int:
        return len(self.addresses)


class Shards:
    """Holds one thread's connections to the shards. An error in a shard is raised here."""

    def __init__(self, directory: Directory) -> None:
        self.directory = directory
        self._context = tls_context(directory.credentials, is_server=False)
        self._channels: dict[int, Channel] = {}

    def call(self, shard: int, operation: str, *arguments: object) -> Any:
        return self._call([shard], operation, arguments)[0]

    def call_all(self, operation: str, *arguments: object) -> list[Any]:
        """Calls every shard, and returns their replies. They work at the same time."""
        return self._call(range(len(self.directory)), operation, arguments)

    def close(self) -> None:
        for channel in self._channels.values():
            channel.close()

    def _call(self, shards: Iterable[int], operation: str, arguments: Sequence[object]) -> list[Any]:
        with _as_loss():
            channels = [self._channel(shard) for shard in shards]
            for channel in channels:
                channel.send((operation, arguments))
            replies = [channel.receive() for channel in channels]
        if failure := next((reply for reply in replies if isinstance(reply, Exception)), None):
            raise failure
        return replies

    def _channel(self, shard: int) -> Channel:
        if shard not in self._channels:
            plain = socket.create_connection(self.directory.addresses[shard], _CONNECT_S)
            self._channels[shard] = Channel(plain, self._context, is_server=False)
        return self._channels[shard]


_idle: list[Shards] = []


@contextmanager
def reaching_shards(directory: Directory) -> Iterator[Shards]:
    """Lends connections to a task. A worker keeps them for the next, since a handshake outlasts a call."""
    shards = _idle.pop() if _idle else Shards(directory)
    if shards.directory != directory:
        shards.close()
        shards = Shards(directory)
    try:
        yield shards
    except BaseException:
        shards.close()
        raise
    _idle.append(shards)


@contextmanager
def _as_loss() -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, pickle.UnpicklingError) as error:
        raise ShardLostError(
            "its connection has ended" if isinstance(error, EOFError) else str(error)
        ) from None
