"""The targets of `make bench`."""

from benchmarks.figures import Target

RATIOS = {
    "live_over_flink": ("live_events_per_s", "flink_events_per_s"),
    "live_over_clickhouse": ("live_events_per_s", "clickhouse_events_per_s"),
    "hourly_over_duckdb": ("hourly_s", "duckdb_s"),
    "history_growth": ("ten_weeks_hourly_s", "hourly_s"),
    "quiet_share": ("quiet_hourly_s", "hourly_s"),
    "audit_over_duckdb": ("audit_s", "duckdb_s"),
    "audit_growth": ("ten_weeks_audit_s", "usual_audit_s"),
    "tick_growth": ("later_tick_s", "steady_tick_s"),
    "aged_tick_ratio": ("aged_tick_s", "new_tick_s"),
}
TARGETS = {
    "live_events_per_s": Target(least=100_000, note=", as a guide: the ratios to the peers decide"),
    "live_over_flink": Target(least=4),
    "live_over_clickhouse": Target(least=1.5),
    "longest_tick_s": Target(most=30),
    "viral_ratio": Target(least=0.9),
    "freshness_p99_s": Target(most=3),
    "every_board_age_s": Target(most=60),
    "expiry_freshness_p99_s": Target(most=10),
    "freshness_in_batch_p99_s": Target(most=15),
    "restart_s": Target(most=120),
    "tick_growth": Target(most=1.5),
    "aged_tick_ratio": Target(most=1.2),
    "idle_cores": Target(most=0.3),
    "stream_peak_gb": Target(most=12),
    "hourly_s": Target(most=900),
    "hourly_over_duckdb": Target(most=1),
    "quiet_share": Target(most=0.333),
    "audit_over_duckdb": Target(most=2),
    "audit_growth": Target(most=1.5),
    "gate_share": Target(most=0.25),
    "history_growth": Target(most=1.2),
    "jvm_peak_gb": Target(most=10),
    "redis_gb": Target(most=2),
}
