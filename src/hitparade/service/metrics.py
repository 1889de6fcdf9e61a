"""Defines the metrics. With several workers, each keeps its numbers in a file, and any can add them up."""

import os
from collections.abc import Iterable

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, generate_latest, multiprocess
from prometheus_client.registry import Collector

_OWN = CollectorRegistry()
_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5)

REQUEST_SECONDS = Histogram(
    "hitparade_request_seconds", "Time to answer", ["route", "status"], buckets=_BUCKETS, registry=_OWN
)
EVENTS = Counter("hitparade_events", "Events posted, by what became of them", ["outcome"], registry=_OWN)
for outcome in ("accepted", "refused", "unavailable"):
    EVENTS.labels(outcome)


class _Together(Collector):
    def __init__(self, gauges: Iterable[Metric]) -> None:
        self._gauges = gauges

    def collect(self) -> Iterable[Metric]:
        if folder := os.environ.get("PROMETHEUS_MULTIPROC_DIR"):
            shared = multiprocess.MultiProcessCollector(None, folder)  # type: ignore[no-untyped-call]
            return [*shared.collect(), *self._gauges]  # type: ignore[no-untyped-call]
        return [*_OWN.collect(), *self._gauges]


def exposition(gauges: Iterable[Metric]) -> bytes:
    return generate_latest(_Together(gauges))
