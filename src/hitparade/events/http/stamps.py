"""Gives an event the id and the time that its sender left out."""

import json
import os
import secrets
import threading
from collections.abc import Mapping
from functools import lru_cache

from hitparade.config.model import Deployment, column_key
from hitparade.core.clock import Instant, to_datetime
from hitparade.events.decoding import decode

# Senders choose the keys, so both the number of cached sets of them and their size have a bound.
_KEY_SETS_KEPT = 512
_LARGEST_CACHED = 4096


class _Ids:
    """Makes ids of a count of microseconds that never steps back, and a random name for the process."""

    def __init__(self) -> None:
        self.restart()
        os.register_at_fork(after_in_child=self.restart)

    def restart(self) -> None:
        self._lock = threading.Lock()
        self._last = 0
        self._process = secrets.token_hex(8)

    def new(self, arrival: Instant) -> str:
        with self._lock:
            self._last = count = arrival if arrival > self._last else self._last + 1
        return f"{count:016d}-{self._process}"


new_id = _Ids().new


def time_stamp(arrival: Instant) -> str:
    return to_datetime(arrival).isoformat(timespec="microseconds").replace("+00:00", "Z")


class Stamps:
    """Writes a field under its best key at the top level, which the cleaner prefers to any other place."""

    def __init__(self, deployment: Deployment) -> None:
        self._fields = [deployment.fields[name] for name in ("event_id", "ts")]
        self._cached_members = lru_cache(_KEY_SETS_KEPT)(self._members)

    def onto(self, message: bytes, texts: Mapping[str, str]) -> bytes:
        """Adds `texts`, which are by field and need no escapes, to a JSON object that has some key."""
        record = decode(message.decode())
        assert isinstance(record, dict)
        members = (self._cached_members if len(message) <= _LARGEST_CACHED else self._members)(tuple(record))
        added = "".join(f',{members[name]}:"{text}"' for name, text in texts.items())
        return message[:-1] + added.encode() + b"}"

    def _members(self, keys: tuple[str, ...]) -> dict[str, str]:
        """Returns each field's key. One that is there but blank keeps its spelling, to be overridden."""
        spellings = {column_key(key): key for key in keys}
        return {field.name: json.dumps(spellings.get(field.keys[0], field.source)) for field in self._fields}
