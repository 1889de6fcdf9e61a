"""Records and delivers news: beside a stream, or once at the end of a job. No failure here stops either.

Each destination has a thread of its own, so that a dead one holds up nothing else.
"""

import random
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from threading import Event, Thread

from hitparade.config.news import NewsSettings
from hitparade.core.clock import Instant
from hitparade.core.console import warn
from hitparade.core.home import Home
from hitparade.lake.tables import Lake
from hitparade.news.delivery import Courier, couriers
from hitparade.news.recording import Recorder
from hitparade.news.store import NewsStore
from hitparade.news.webhook import EndpointError

_LOCK = "news.stream"
_LOOK_EVERY_S = 5.0
_DELIVER_EVERY_S = 1.0
_BUSY_SHARE = 0.1  # The threads share a core with the ticks, and may take this much of it.
_FIRST_RETRY_S = 5.0
_LAST_RETRY_S = 300.0
_JOB_WAITS_S = 30.0
_STOP_WAITS_S = 2.0


def tell_once(lake: Lake, home: Home, since: Instant | None = None) -> None:
    """Leaves the news to a running stream, which knows how long each change has held.

    `since` is the time of the batch run before this job.
    """
    if not (settings := lake.deployment.news) or lake.is_locked(_LOCK):
        return
    store = NewsStore(lake)
    _attempt("look for news", lambda: Recorder(store, settings, home.redis_url).record(since))
    stopping = Event()
    threads = [
        _start(partial(_attempt, _task_of(courier), partial(courier.deliver, stopping)))
        for courier in couriers(store, settings, home)
    ]
    if not _have_ended(threads, _JOB_WAITS_S):
        stopping.set()
        _have_ended(threads, _STOP_WAITS_S)
        warn("some news is not yet delivered. The lake keeps it for the next run, or the stream.")


@contextmanager
def telling(lake: Lake, home: Home) -> Iterator[None]:
    """Tells the news in the background, for as long as the block lasts."""
    stopping = Event()
    settings = lake.deployment.news
    threads = [_start(partial(_keep_telling, lake, settings, home, stopping))] if settings else []
    try:
        yield
    finally:
        stopping.set()
        _have_ended(threads, 2 * _STOP_WAITS_S)


def _keep_telling(lake: Lake, settings: NewsSettings, home: Home, stopping: Event) -> None:
    with lake.lock(_LOCK):  # A stream that stands by waits here.
        store = NewsStore(lake)
        threads = [_start(partial(_keep_delivering, x, stopping)) for x in couriers(store, settings, home)]
        _repeat("look for news", Recorder(store, settings, home.redis_url).record, _LOOK_EVERY_S, stopping)
        _have_ended(threads, _STOP_WAITS_S)


def _keep_delivering(courier: Courier, stopping: Event) -> None:
    _attempt(_task_of(courier), courier.prepare)
    _repeat(_task_of(courier), partial(courier.deliver, stopping), _DELIVER_EVERY_S, stopping)


def _repeat(task: str, work: Callable[[], None], every_s: float, stopping: Event) -> None:
    backoff = _FIRST_RETRY_S
    while not stopping.is_set():
        began = time.thread_time()
        if error := _attempt(task, work):
            asked = error.pause_s if isinstance(error, EndpointError) else 0
            pause = max(asked, backoff * random.uniform(0.8, 1))
            backoff = min(2 * backoff, _LAST_RETRY_S)
        else:
            pause = max(every_s, (time.thread_time() - began) / _BUSY_SHARE)
            backoff = _FIRST_RETRY_S
        stopping.wait(pause)


def _attempt(task: str, work: Callable[[], None]) -> Exception | None:
    try:
        work()
    except Exception as error:
        warn(f"could not {task}: {str(error).rstrip('.') or type(error).__name__}. It is tried again later.")
        return error
    return None


def _task_of(courier: Courier) -> str:
    return f"deliver news to the {courier.destination}"


def _start(work: Callable[[], object]) -> Thread:
    """The thread is a daemon, so that a call which hangs cannot keep the process alive."""
    thread = Thread(target=work, name="news", daemon=True)
    thread.start()
    return thread


def _have_ended(threads: Iterable[Thread], within_s: float) -> bool:
    until = time.monotonic() + within_s
    for thread in threads:
        thread.join(max(0, until - time.monotonic()))
        if thread.is_alive():
            return False
    return True
