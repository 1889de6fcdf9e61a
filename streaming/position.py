"""Shows Kafka's own tools how far the stream has read, and measures its lag."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from threading import Event, Thread

from hitparade.core.console import warn
from hitparade.health.lag import Lag, measure_lag
from hitparade.health.source_lag import source_lag
from hitparade.lake.head import noted_head
from hitparade.lake.tables import Lake
from hitparade.runtime.kafka import Broker

_EVERY_S = 10
_LAST_COMMIT_WITHIN_S = 10


@contextmanager
def showing_position(
    lake: Lake, broker: Broker | None, on_lag: Callable[[Lag | None], None] | None
) -> Iterator[None]:
    """Works in the background, and once more at the end. No failure here stops the stream."""
    stopping = Event()

    def keep_showing() -> None:
        has_warned = is_last = False
        while not is_last:
            is_last = stopping.wait(_EVERY_S)
            if broker and broker.settings.group:
                has_warned = not _commit(lake, broker, is_quiet=has_warned)
            if on_lag and not is_last:
                lag = None
                with suppress(Exception):  # The stream's own reading meets the failure too, and explains it.
                    lag = measure_lag(broker, _offsets(lake)) if broker else source_lag(lake)
                on_lag(lag)

    thread = Thread(target=keep_showing, name="position", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join(_LAST_COMMIT_WITHIN_S)


def _offsets(lake: Lake) -> Mapping[str, int]:
    return head.offsets if (head := noted_head(lake)) else {}


def _commit(lake: Lake, broker: Broker, *, is_quiet: bool) -> bool:
    try:
        broker.commit_position(_offsets(lake))
    except Exception as error:
        if not is_quiet:
            warn(
                f"the consumer group {broker.settings.group} does not show the stream's position: "
                f"{error} Allow this user to read that group, or set `kafka.group: off`."
            )
        return False
    return True
