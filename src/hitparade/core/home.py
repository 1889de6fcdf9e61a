"""Tells where state lives and which servers to use, as the environment says."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path

from hitparade.core.environment import secret
from hitparade.core.errors import UnavailableError
from hitparade.core.folders import Folder, parse_folder

LOOPBACK = "127.0.0.1"


def cache_folder() -> Path:
    """Returns the folder of downloads, which all homes share."""
    shared = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return _absolute(os.environ.get("HITPARADE_CACHE") or shared / "hitparade")


@dataclass(frozen=True)
class Home:
    """A home is a folder of local state, and the user's own servers where they replace the local ones."""

    folder: Path
    own_redis: str | None = None
    own_kafka: str | None = None
    own_lake: str | None = None
    redis_read_url: str | None = None
    """The service reads from this replica, if there is one."""

    @classmethod
    def from_environment(cls) -> "Home":
        return cls(
            folder=_absolute(os.environ.get("HITPARADE_HOME") or "~/.hitparade"),
            own_redis=secret("HITPARADE_REDIS_URL") or None,
            # Consoles give addresses such as SASL_SSL://HOST:9092. As in Java, the prefix decides nothing.
            own_kafka=re.sub(r"\w+://|\s", "", os.environ.get("HITPARADE_KAFKA", "")) or None,
            own_lake=os.environ.get("HITPARADE_LAKE") or None,
            redis_read_url=secret("HITPARADE_REDIS_READ_URL") or None,
        )

    @property
    def lake(self) -> Folder:
        return parse_folder(self.own_lake, "HITPARADE_LAKE") if self.own_lake else self.folder / "lake"

    def tables(self, deployment_name: str) -> Folder:
        return self.lake / deployment_name

    def checkpoint(self, deployment_name: str) -> Path:
        return self.folder / "checkpoints" / deployment_name

    def server_folder(self, server: str) -> Path:
        return self.folder / "servers" / server

    def server_record(self, server: str) -> Path:
        """Returns the file that holds the address and process of a local server, from `up` until `down`."""
        return self.server_folder(server) / "running.json"

    def own(self, server: str) -> str | None:
        return {"redis": self.own_redis, "kafka": self.own_kafka}[server]

    def address(self, server: str) -> str | None:
        """Returns the URL of `redis` or the bootstrap servers of `kafka`, if there are any."""
        if self.own(server) or not self.server_record(server).exists():
            return self.own(server)
        return str(json.loads(self.server_record(server).read_text())["address"])

    @property
    def redis_url(self) -> str:
        return self._required("redis", "HITPARADE_REDIS_URL")

    @property
    def kafka(self) -> str:
        return self._required("kafka", "HITPARADE_KAFKA")

    def _required(self, server: str, variable: str) -> str:
        if address := self.address(server):
            return address
        raise UnavailableError(
            f"{server.title()} is not running for {self.folder}. "
            f"Run `hitparade up`, or set {variable} to your own server."
        )


def _absolute(path: str | Path) -> Path:
    return Path(path).expanduser().absolute()
