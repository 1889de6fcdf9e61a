# For `promtool test rules`. Each check lists every alert that fires, so a false one fails it too.
rule_files: [../../conf/prometheus/alerts.yml]
tests:
  - name: a healthy deployment, with a stream on standby
    interval: 1m
    input_series:
      - {series: 'hitparade_stream_started_timestamp_seconds{deployment="shop"}', values: 1x60}
      - {series: 'hitparade_stream_published_timestamp_seconds{deployment="shop"}', values: 0+60x60}
      - {series: 'hitparade_stream_fresh_for_seconds{deployment="shop"}', values: 120x60}
      - {series: 'hitparade_stream_started_timestamp_seconds{deployment="shop", instance="standby"}', values: 0x60}
      - {series: 'hitparade_stream_published_timestamp_seconds{deployment="shop", instance="standby"}', values: 0x60}
      - {series: 'hitparade_stream_fresh_for_seconds{deployment="shop", instance="standby"}', values: 120x60}
      - {series: 'hitparade_stream_events_total{deployment="shop"}', values: 0+1000x60}
      - {series: 'hitparade_stream_rejects_total{deployment="shop", reason="other"}', values: 0+1x60}
      - {series: 'hitparade_stream_lag_seconds{deployment="shop"}', values: 2x60}
      - {series: 'hitparade_batch_success{deployment="shop", run="hourly"}', values: 1x60}
      - {series: 'hitparade_batch_as_of_timestamp_seconds{deployment="shop", run="hourly"}', values: 0x60}
      - {series: 'hitparade_batch_fresh_for_seconds{deployment="shop", run="hourly"}', values: 5400x60}
      - {series: 'hitparade_batch_live_overlap{deployment="shop", run="hourly"}', values: 1x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples: []

  - name: the stream dies
    interval: 1m
    input_series:
      - {series: 'hitparade_stream_started_timestamp_seconds{deployment="shop"}', values: 1x10 stale}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 13m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 17m
        exp_samples:
          - {labels: '{alertname="HitparadeStreamStopped"}', value: 1}

  - name: the stream runs and publishes nothing
    interval: 1m
    input_series:
      - {series: 'hitparade_stream_started_timestamp_seconds{deployment="shop"}', values: 1x30}
      - {series: 'hitparade_stream_published_timestamp_seconds{deployment="shop"}', values: 0+60x15 900x15}
      - {series: 'hitparade_stream_fresh_for_seconds{deployment="shop"}', values: 120x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 17m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 29m
        exp_samples:
          - {labels: '{alertname="HitparadeLiveBoardsStale"}', value: 1}

  - name: the stream dies soon after each start
    interval: 1m
    input_series:
      - {series: 'hitparade_stream_started_timestamp_seconds{deployment="shop"}', values: 1x2 stale 4x2 stale 8x2 stale 12x2 stale}
      - {series: 'hitparade_stream_published_timestamp_seconds{deployment="shop"}', values: 0x2 stale 0x2 stale 0x2 stale 0x2 stale}
      - {series: 'hitparade_stream_fresh_for_seconds{deployment="shop"}', values: 120x2 stale}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="HitparadeLiveBoardsStale"}', value: 1}

  - name: the stream falls behind
    interval: 1m
    input_series:
      - {series: 'hitparade_stream_lag_seconds{deployment="shop"}', values: 0+30x40}
      - {series: 'hitparade_stream_tick_seconds_bucket{deployment="shop", le="30.0"}', values: 0x40}
      - {series: 'hitparade_stream_tick_seconds_bucket{deployment="shop", le="60.0"}', values: 0+1x40}
      - {series: 'hitparade_stream_tick_seconds_bucket{deployment="shop", le="+Inf"}', values: 0+1x40}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 25m
        exp_samples:
          - {labels: '{alertname="HitparadeStreamLagging"}', value: 1}
          - {labels: '{alertname="HitparadeTicksSlow"}', value: 1}

  - name: a producer breaks
    interval: 1m
    input_series:
      - {series: 'hitparade_stream_events_total{deployment="shop"}', values: 0+1000x40}
      - {series: 'hitparade_stream_rejects_total{deployment="shop", reason="no ts"}', values: 0x10 0+500x30}
      - {series: 'hitparade_stream_conflicts_total{deployment="shop"}', values: 0x10 0+1x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="HitparadeManyRejects"}', value: 1}
          - {labels: '{alertname="HitparadeConflictingIds"}', value: 1}

  - name: a run fails, and its retry too
    interval: 1m
    input_series:
      - {series: 'hitparade_batch_success{deployment="shop", run="hourly"}', values: 0x30}
      - {series: 'hitparade_batch_gate_outcome{deployment="shop", run="hourly", outcome="blocked"}', values: 0x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 16m
        exp_samples:
          - {labels: '{alertname="HitparadeBatchFailed"}', value: 1}

  - name: a blocked run is told of once
    interval: 1m
    input_series:
      - {series: 'hitparade_batch_success{deployment="shop", run="hourly"}', values: 0x30}
      - {series: 'hitparade_batch_gate_outcome{deployment="shop", run="hourly", outcome="blocked"}', values: 1x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="HitparadeGateBlocked"}', value: 1}

  - name: runs stop
    interval: 1m
    input_series:
      - {series: 'hitparade_batch_as_of_timestamp_seconds{deployment="shop", run="hourly"}', values: 0x1900}
      - {series: 'hitparade_batch_fresh_for_seconds{deployment="shop", run="hourly"}', values: 5400x1900}
      - {series: 'hitparade_batch_audited_timestamp_seconds{deployment="shop", run="hourly"}', values: 0x1900}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 2h
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 31h
        exp_samples:
          - {labels: '{alertname="HitparadeBatchBehind"}', value: 1}
          - {labels: '{alertname="HitparadeAuditMissing"}', value: 1}

  - name: a run finds trouble
    interval: 1m
    input_series:
      - {series: 'hitparade_batch_failed_expressions{deployment="shop", run="hourly", chart="sales"}', values: 3x200}
      - {series: 'hitparade_batch_refused_files{deployment="shop", run="hourly"}', values: 1x200}
      - {series: 'hitparade_batch_live_overlap{deployment="shop", run="hourly"}', values: 0.5x200}
      - {series: 'hitparade_batch_unexplained{deployment="shop", run="hourly", check="live"}', values: 1x200}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 181m
        exp_samples:
          - {labels: '{alertname="HitparadeExpressionsFail"}', value: 1}
          - {labels: '{alertname="HitparadeFilesRefused"}', value: 1}
          - {labels: '{alertname="HitparadeLiveError"}', value: 1}
          - {labels: '{alertname="HitparadeUnexplainedDifference"}', value: 1}
