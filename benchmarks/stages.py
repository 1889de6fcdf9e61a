"""The stages of `make bench`, each on what the earlier ones have left."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import cast

import pyarrow.compute as pc

from benchmarks import ageing
from benchmarks.figures import Figures
from benchmarks.history import append_all, write_history, write_traffic
from benchmarks.live import LiveStages
from benchmarks.peers import from_files
from benchmarks.shifted import set_clock, use_real_clock
from benchmarks.site import Site
from benchmarks.workload import Workload
from hitparade.core.clock import MINUTE, SECOND, Instant, format_instant, this_second
from hitparade.core.home import Home
from hitparade.lake.head import last_position
from hitparade.lake.reconciliations import read_reconciliations
from hitparade.lake.runs import next_run_number, read_runs

_QUIET_EVENTS = 10_000


class Stages:
    def __init__(self, home: Home, workload: Workload, figures: Figures) -> None:
        self._site = Site(home, workload)
        self._home = home
        self._workload = workload
        self._figures = figures
        self._history_position = 0
        self._hour_ended: Instant | None = None

    def prepare(self) -> None:
        site = self._site
        write_history(site.lake("lake"), self._workload, weeks=1)
        self._record_run(first_batch_s=site.run_hourly("lake", self._workload.boundary))
        self._history_position = read_runs(site.lake("lake"))[0].mark.position
        site.keep_published("lake")

    @contextmanager
    def streaming(self) -> Iterator[LiveStages]:
        set_clock(self._workload.stream_start)
        with self._site.streaming("lake", self._figures) as live:
            try:
                yield live
            finally:
                self._figures.record(stream_peak_gb=live.peak_bytes / 1e9)
        redis = self._site.redis("lake")
        memory = cast(dict[str, int], redis.info("memory"))
        self._figures.record(redis_gb=memory["used_memory_peak"] / 1e9)
        redis.flushall()

    def beside(self, live: LiveStages) -> None:
        as_of = self._end_hour()
        run = next_run_number(self._site.lake("lake"))
        live.beside(batch := self._site.start_hourly("lake", as_of), run)
        self._site.finish_run("lake", batch)

    def check(self, live: LiveStages) -> None:
        self._site.check_live("lake", live)

    def hourly(self) -> None:
        site = self._site
        as_of = self._end_hour()
        lake = site.lake("alone")
        site.restore_published("alone")
        stored = lake.size("snapshots")
        seconds = site.run_hourly("alone", as_of)
        gates = read_reconciliations(lake)[-1]["gate_seconds"]
        self._record_run(
            hourly_s=seconds,
            gates_s=gates,
            gate_share=gates / (seconds - gates),
            boards=site.redis("alone").scard("appstore:boards"),
            keys=site.count_keys("alone"),
            snapshot_mb=(lake.size("snapshots") - stored) / 1e6,
        )
        self._figures.record(duckdb_s=site.check_exact("alone"))

    def quiet(self) -> None:
        """No event leaves a window in it."""
        start = self._end_hour()
        write_traffic(self._site.lake("alone"), self._workload, _QUIET_EVENTS, start, start + MINUTE)
        set_clock(start + MINUTE)
        self._record_run(quiet_hourly_s=self._site.run_hourly("alone", start + MINUTE))
        self._site.check_exact("alone")

    def flink(self, python: str) -> None:
        self._figures.record(flink_events_per_s=from_files.flink(python, self._home.folder, self._workload))

    def clickhouse(self, python: str) -> None:
        measure = partial(from_files.clickhouse, python, self._home.folder, self._workload)
        lake = self._site.lake("lake")
        is_old = pc.field("log_position") <= self._history_position
        files = lake.open("events").to_pyarrow_dataset().get_fragments(is_old)
        history = [f"{lake.path('events')}/{file.path}" for file in files]
        self._figures.record(clickhouse_events_per_s=measure(history, self._history_position))
        self._figures.record(clickhouse_from_empty_per_s=measure([], 0))

    def history(self) -> None:
        site = self._site
        longer = site.lake("longer")
        write_history(longer, self._workload, weeks=10)
        site.run_hourly("longer", self._workload.boundary)
        is_new = pc.field("log_position") > self._history_position
        files = site.lake("alone").open("events").to_pyarrow_dataset().get_fragments(is_new)
        tables = (file.to_table(filter=is_new) for file in files)
        append_all(longer, filter(len, tables))
        self._record_run(ten_weeks_hourly_s=site.run_hourly("longer", self._end_hour()))
        site.check_exact("longer")

    def audit(self) -> None:
        """It is the first, so it recounts every day."""
        self._record_run(audit_s=self._audit("alone", "--at-last-run"))
        self._site.check_again("alone")

    def nightly(self) -> None:
        self._record_run(upkeep_s=self._upkeep("alone"))
        self._record_run(usual_audit_s=self._usual_audit("alone"))

    def longer_nightly(self) -> None:
        self._audit("longer", "--at-last-run")
        self._upkeep("longer")
        self._record_run(ten_weeks_audit_s=self._usual_audit("longer"))

    def aged(self) -> None:
        use_real_clock()
        self._figures.record(new_tick_s=ageing.tick_seconds(self._home, self._workload, is_aged=False))
        self._figures.record(aged_tick_s=ageing.tick_seconds(self._home, self._workload, is_aged=True))

    def _upkeep(self, lake: str) -> float:
        site = self._site
        return site.finish(site.command(lake, "batch", "nightly", "--at-last-run", "--only", "upkeep"))

    def _usual_audit(self, lake: str) -> float:
        """Another hour of events has arrived since the last."""
        # The oldest days come first in turn, and in the shorter log those have the large step that expires.
        self._audit(lake, "--at-last-run")
        start = self._end_hour() + MINUTE
        end = (start + self._workload.hour) // SECOND * SECOND
        write_traffic(self._site.lake(lake), self._workload, self._workload.hour_events, start, end)
        set_clock(end)
        seconds = self._audit(lake, "--as-of", format_instant(end))
        self._site.check_exact(lake)
        return seconds

    def _audit(self, lake: str, *when: str) -> float:
        site = self._site
        seconds = site.finish_run(lake, site.command(lake, "batch", "nightly", *when, "--only", "audit"))
        if cause := read_reconciliations(site.lake(lake))[-1]["drift_cause"]:
            raise SystemExit(f"the audit found drift: {cause}")
        return seconds

    def _end_hour(self) -> Instant:
        """The first call copies the lake, for the hourly job to be timed alone on it later."""
        if self._hour_ended is None:
            if last_position(self._site.lake("lake")) == self._history_position:  # No stream has run.
                self._site.write_hour("lake")
            self._hour_ended = this_second()
            self._site.copy("lake", "alone")
        return self._hour_ended

    def _record_run(self, **found: float) -> None:
        self._figures.record(**found, jvm_peak_gb=self._site.peak_jvm_bytes / 1e9)
