"""Describes a client of kafka-python that the driver sets up, and an executor connects."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hitparade.runtime.kafka.bootstrap import reachable
from hitparade.runtime.kafka.client import Broker
from hitparade.runtime.kafka.secrets import hide_sign_in

_FILE_OPTIONS = ("ssl_cafile", "ssl_certfile", "ssl_keyfile", "ssl_crlfile")


@dataclass(frozen=True, repr=False)
class PortableClient:
    """It carries the credentials and the certificates, which only the driver has."""

    kind: Any
    options: Mapping[str, Any]
    files: Mapping[str, bytes]

    @classmethod
    def of(cls, broker: Broker, kind: Any, **defaults: object) -> "PortableClient":
        options = broker.client_options(kind, **defaults)
        files = {name: Path(options[name]).read_bytes() for name in _FILE_OPTIONS if name in options}
        return cls(kind, options | {"bootstrap_servers": broker.servers.split(",")}, files)

    @contextmanager
    def connect(self) -> Iterator[Any]:
        hide_sign_in()
        with TemporaryDirectory() if self.files else nullcontext("") as folder:
            paths = {name: Path(folder, name) for name in self.files}
            for name, path in paths.items():
                path.write_bytes(self.files[name])
            options = {**self.options, **{name: str(path) for name, path in paths.items()}}
            with closing(self.kind(**reachable(options))) as client:
                yield client
