"""Runs a shard's process. It reads its host and credentials from standard input, and prints its port.

It ends with the driver's connection, so no state outlives a stream, however that ends.
"""

import gc
import os
import pickle
import socket
import ssl
import sys
import traceback
from contextlib import suppress
from threading import Thread, Timer

import pyarrow as pa

from hitparade.core.errors import HitparadeError
from hitparade.streaming.shards.memory import out_of_memory
from hitparade.streaming.shards.shard import Shard
from hitparade.streaming.shards.wire import Channel, tls_context

_UNCLAIMED_S = 600


class _Server:
    def __init__(self, context: ssl.SSLContext) -> None:
        self._context = context
        self._shard = None
        self._unclaimed = Timer(_UNCLAIMED_S, os._exit, [0])
        self._unclaimed.start()

    def serve(self, plain: socket.socket) -> None:
        is_driver = False
        with plain, suppress(OSError, EOFError, pickle.UnpicklingError):
            channel = Channel(plain, self._context, is_server=True)
            try:
                while True:
                    operation, arguments = channel.receive()
                    is_driver |= operation == "open"
                    channel.send(self._answer(operation, arguments))
            finally:
                if is_driver:
                    os._exit(0)
                channel.close()

    def _answer(self, operation: str, arguments: tuple[object, ...]) -> object:
        try:
            if operation != "open":
                return getattr(self._shard, operation)(*arguments)
            self._unclaimed.cancel()
            self._shard = Shard(*arguments)  # type: ignore[arg-type, assignment]
            return None
        except HitparadeError as error:
            return error
        except MemoryError:
            return out_of_memory()
        except Exception:
            return RuntimeError(f"in a shard: {traceback.format_exc()}")


def main() -> None:
    host, credentials = pickle.load(sys.stdin.buffer)
    pa.set_cpu_count(1)  # The other cores have shards of their own.
    sys.setswitchinterval(0.0005)  # A thread that receives needs its turn for every 16 kB.
    gc.freeze()
    server = _Server(tls_context(credentials, is_server=True))
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with socket.create_server((host, 0), family=family, backlog=1024) as listener:
        print(listener.getsockname()[1], flush=True)
        while True:
            Thread(target=server.serve, args=[listener.accept()[0]], daemon=True).start()


if __name__ == "__main__":
    main()
