"""Shows Kafka's own tools how far the stream has read, and measures its lag."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import Event, Thread

from hitparade.core.console import warn
from hitparade.core.errors import HitparadeError
from hitparade.health.lag import Lag, measure_lag
from hitparade.lake.head import noted_head
from hitparade.lake.tables import Lake
from hitparade.runtime.kafka import Broker

_EVERY_S = 10
_LAST_COMMIT_WITHIN_S = 10


@contextmanager
def showing_position(
    lake: Lake, broker: Broker, on_lag: Callable[[Lag | None], None] | None
) -> Iterator[None]:
    """Works in the background, and once more at the end. No failure here stops the stream."""
    stopping = Event()

    def keep_showing() -> None:
        has_warned = is_last = False
        while not is_last:
            is_last = stopping.wait(_EVERY_S)
            offsets = {}
            try:
                offsets = dict(head.offsets) if (head := noted_head(lake)) else {}
                if broker.settings.group:
                    broker.commit_position(offsets)
                has_warned = False
            except Exception as error:
                if not has_warned:
                    warn(
                        f"the consumer group {broker.settings.group} does not show the stream's position: "
                        f"{error} Allow this user to read that group, or set `kafka.group: off`."
                    )
                has_warned = True
            if on_lag and not is_last:
                lag = None
                with suppress(HitparadeError):
                    lag = measure_lag(broker, offsets)
                on_lag(lag)

    thread = Thread(target=keep_showing, name="position", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join(_LAST_COMMIT_WITHIN_S)
