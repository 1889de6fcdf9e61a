"""Serves the stream's metrics to Prometheus."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, start_http_server

from hitparade.config.model import Deployment
from hitparade.core.clock import SECOND
from hitparade.core.errors import HitparadeError
from hitparade.health.lag import Lag
from hitparade.streaming.loop import TickReport

_BUCKETS = (0.1, 0.25, 0.5, 1, 2, 5, 10, 30, 60, 120, 300)
_MOST_REASONS = 50  # Each is a series that Prometheus keeps.


class StreamMetrics:
    def __init__(self, deployment: Deployment) -> None:
        self._settings = deployment.metrics
        self._name = deployment.name
        self._registry = CollectorRegistry()
        self._reasons: set[str] = set()
        self._started = self._plain(Gauge, "started_timestamp_seconds", "When it took over; 0 on standby")
        self._published = self._plain(Gauge, "published_timestamp_seconds", "When it last published boards")
        self._ticks = self._plain(Histogram, "tick_seconds", "Time to count and publish", buckets=_BUCKETS)
        self._freshness = self._plain(
            Histogram, "freshness_seconds", "From reading events to publishing them", buckets=_BUCKETS
        )
        self._unpublished = self._plain(Counter, "unpublished_ticks", "Ticks in which Redis failed")
        self._events = self._plain(Counter, "events", "Events appended to the log")
        self._keys = self._plain(Gauge, "state_keys", "Item totals in memory")
        self._bytes = self._plain(Gauge, "state_bytes", "Memory of all shards")
        self._lag_messages = self._plain(Gauge, "lag_messages", "Messages, commits or files that are unread")
        self._lag_seconds = self._plain(Gauge, "lag_seconds", "The age of the first of those")
        self._rejects = self._metric(Counter, "rejects", "Messages and rows quarantined", "reason")
        conflicts = self._metric(Counter, "conflicts", "Events that do not count for a conflict", "reason")
        self._conflicts = conflicts.labels(self._name, "one event_id on several items")
        self._rejects.labels(self._name, "other")
        self._plain(Gauge, "fresh_for_seconds", "The age of a stale board").set(
            deployment.stream.fresh_for / SECOND
        )
        self.note_lag(None)

    @contextmanager
    def served(self) -> Iterator[None]:
        """Listens for as long as the block lasts, if the deployment names a port."""
        host = self._settings.host
        if (port := self._settings.port) is None:
            yield
            return
        try:
            server, _ = start_http_server(port, host, self._registry)
        except OSError as error:
            raise HitparadeError(
                f"Cannot serve metrics on {host}, port {port}: {error.strerror}. Check `metrics.port`."
            ) from None
        try:
            yield
        finally:
            server.shutdown()
            server.server_close()

    def note_start(self) -> None:
        self._started.set(time.time())

    def note_lag(self, lag: Lag | None) -> None:
        self._lag_messages.set(lag.messages if lag else math.nan)
        self._lag_seconds.set(lag.age / SECOND if lag else math.nan)

    def note_tick(self, report: TickReport) -> None:
        self._ticks.observe(report.seconds)
        self._events.inc(report.events)
        self._conflicts.inc(report.conflicts)
        self._keys.set(report.state.keys)
        self._bytes.set(report.state.held_bytes)
        if report.tick:
            self._published.set(time.time())
        else:
            self._unpublished.inc()
        if report.waited_s is not None:
            self._freshness.observe(report.waited_s)
        for reason, count in report.rejected.most_common():
            if len(self._reasons) < _MOST_REASONS:
                self._reasons.add(reason)
            self._rejects.labels(self._name, reason if reason in self._reasons else "other").inc(count)

    def _plain(self, kind: Any, name: str, meaning: str, **options: object) -> Any:
        return self._metric(kind, name, meaning, **options).labels(self._name)

    def _metric(self, kind: Any, name: str, meaning: str, *labels: str, **options: object) -> Any:
        names = ["deployment", *labels]
        return kind(f"hitparade_stream_{name}", meaning, names, registry=self._registry, **options)
