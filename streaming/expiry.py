"""Tells the shards what is about to leave each rolling window: the sums of its oldest step, from the log.

The shards keep one sum for a whole window, and none for each step. When the window moves, a step's events all
leave at once, and adding them up then would stall a tick. So Spark adds up the oldest step beforehand, beside
the ticks, and the shards hold those sums apart until they subtract them. If that work falls behind, it takes
more of the cores. If it is still not done when the step leaves, the ticks wait for it.
"""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from threading import Lock

from pyspark.sql import SparkSession

from hitparade.config.model import Deployment
from hitparade.config.windows import Rolling
from hitparade.core.clock import SECOND, Duration, Instant
from hitparade.lake.arrivals import events_dated
from hitparade.ranking.columns import between
from hitparade.ranking.narrowing import with_windows
from hitparade.runtime.spark.slots import background_slots, hurried_slots
from hitparade.streaming.background import Background
from hitparade.streaming.feeds import Feeds
from hitparade.streaming.reading import CountedLog
from hitparade.streaming.shards.wire import Shards
from hitparade.streaming.state.moment import Moment, has_periods, subtracted_spans

_EVENTS_PER_PART = 4_000_000
# The work should end within this share of the time until the step leaves, so that no tick stops for it.
_DUE_BY = 0.7

Deferred = Callable[[Callable[[CountedLog], None]], Callable[[], None]]
"""Binds work to the log as the shards have counted it so far."""


class Expiry:
    """Runs the background work of each rolling window. A moment's `leaving` records what has been begun."""

    def __init__(
        self, spark: SparkSession, deployment: Deployment, shards: Shards, feeds: Feeds, deferred: Deferred
    ) -> None:
        self._context = spark.sparkContext
        self._deployment = deployment
        self._shards = shards
        self._feeds = feeds
        self._deferred = deferred
        self._work = {
            span: Background[None](spark, "Adding up the events that will leave a window")
            for span in subtracted_spans(deployment)
        }
        self._slots = Lock()
        """This is held for one part of the work. Two parts at once would leave the ticks no slot."""

    def is_busy(self) -> bool:
        """Says whether any work is under way. It raises what made any work fail."""
        for work in self._work.values():
            work.result(wait=False)
        return any(work.is_busy for work in self._work.values())

    def prepare(self, moment: Moment) -> Moment:
        """Begins to add up the step that will leave next, and returns the moment that records this.

        Windows take turns, to leave the cores to the ticks. A short step goes between the parts of a long
        one.
        """
        busy = [span.step for span, work in self._work.items() if work.is_busy]
        spans = [
            span for span in self._work.keys() - moment.leaving.keys() if all(span.step < x for x in busy)
        ]
        if not spans:
            return moment
        span = min(spans, key=lambda span: (-moment.as_of % span.step, span.step))
        moment = self._begin(moment, span, span.start(moment.as_of) + span.step)
        self._work[span].start(self._adding_up(moment, span, -moment.as_of % span.step))
        return moment

    def complete(
        self, moment: Moment, as_of: Instant, await_recount: Callable[[], None]
    ) -> dict[Rolling, Instant]:
        """Makes sure that the shards know all that leaves by `as_of`. Returns what is then `leaving`."""
        moved = [span for span in self._work if span.start(moment.as_of) != span.start(as_of)]
        for span in moved:
            self._work[span].result(wait=True)
            if moment.leaving.get(span) != (start := span.start(as_of)) and start < moment.as_of:
                await_recount()
                moment = self._begin(moment, span, start)
                self._adding_up(moment, span, None)()
        return {span: end for span, end in moment.leaving.items() if span not in moved}

    def close(self) -> None:
        for work in self._work.values():
            work.close()

    def _begin(self, moment: Moment, span: Rolling, end: Instant) -> Moment:
        """Has the shards hold apart the sums before `end`. Ticks then add their late events to those."""
        moment = replace(moment, leaving={**moment.leaving, span: end})
        self._shards.call_all("begin_leaving", span, moment)
        return moment

    def _adding_up(self, moment: Moment, span: Rolling, time_left: Duration | None) -> Callable[[], None]:
        """Returns the work of adding up. With no `time_left`, a tick waits for it, so it takes every core."""
        cores = self._context.defaultParallelism
        is_local = str(self._context.master).startswith("local")
        slots = background_slots(cores)
        hurried = hurried_slots(cores, is_local=is_local)
        start = span.start(moment.as_of)
        end = moment.leaving[span]
        charted = with_windows(
            self._deployment,
            lambda chart: [w for w in chart.windows if w.kind == span and not has_periods(chart)],
        )

        def add_up(counted: CountedLog) -> None:
            if time_left is None:
                self._feeds.leaving(span, counted.events(between(start, end)), charted, moment)
                return
            parts = events_dated(counted.lake, start, end) // _EVENTS_PER_PART + 1
            for part, is_late in enumerate(lateness(parts, time_left / SECOND * _DUE_BY)):
                first, last = (start + (end - start) * n // parts for n in (part, part + 1))
                events = counted.events(between(first, last)).coalesce(hurried if is_late else slots)
                with self._slots:
                    self._feeds.leaving(span, events, charted, moment)

        return self._deferred(add_up)


def lateness(parts: int, seconds: float) -> Iterator[bool]:
    """Says before each part whether the work lags behind an even pace over that many seconds."""
    began = time.monotonic()
    return (part > 0 and time.monotonic() - began > seconds * part / parts for part in range(parts))
