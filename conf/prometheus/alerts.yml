# Load this with `rule_files`. Put runbooks.md where your team can open it, and its address in each runbook_url.
groups:
  - name: hitparade
    rules:
      - alert: HitparadeStreamStopped
        expr: >-
          max by (deployment) (max_over_time(hitparade_stream_started_timestamp_seconds[1d])) > 0
          unless max by (deployment) (hitparade_stream_started_timestamp_seconds) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No stream is running for {{ $labels.deployment }}"
          runbook_url: runbooks.md#hitparadestreamstopped

      - alert: HitparadeLiveBoardsStale
        expr: >-
          time() - max by (deployment) (max_over_time(hitparade_stream_published_timestamp_seconds[1d]))
          > max by (deployment) (max_over_time(hitparade_stream_fresh_for_seconds[1d]))
          and max by (deployment) (max_over_time(hitparade_stream_started_timestamp_seconds[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "The stream of {{ $labels.deployment }} publishes no boards"
          runbook_url: runbooks.md#hitparadeliveboardsstale

      - alert: HitparadeStreamLagging
        expr: hitparade_stream_lag_seconds > 300
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The stream of {{ $labels.deployment }} is behind its source"
          runbook_url: runbooks.md#hitparadestreamlagging

      - alert: HitparadeTicksSlow
        expr: histogram_quantile(0.9, rate(hitparade_stream_tick_seconds_bucket[10m])) > 30
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Ticks of {{ $labels.deployment }} take over 30 seconds"
          runbook_url: runbooks.md#hitparadeticksslow

      - alert: HitparadeManyRejects
        expr: >-
          sum by (deployment) (rate(hitparade_stream_rejects_total[15m]))
          > 0.01 * sum by (deployment) (rate(hitparade_stream_events_total[15m]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Over 1% of the events of {{ $labels.deployment }} cannot be read"
          runbook_url: runbooks.md#hitparademanyrejects

      - alert: HitparadeConflictingIds
        expr: increase(hitparade_stream_conflicts_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "One event_id of {{ $labels.deployment }} stands on several items"
          runbook_url: runbooks.md#hitparadeconflictingids

      - alert: HitparadeBatchFailed
        expr: >-
          hitparade_batch_success == 0
          unless ignoring (outcome) hitparade_batch_gate_outcome{outcome="blocked"} == 1
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "The {{ $labels.run }} run of {{ $labels.deployment }} has failed"
          runbook_url: runbooks.md#hitparadebatchfailed

      - alert: HitparadeGateBlocked
        expr: hitparade_batch_gate_outcome{outcome="blocked"} == 1
        labels: {severity: critical}
        annotations:
          summary: "A quality gate blocks the {{ $labels.run }} run of {{ $labels.deployment }}"
          runbook_url: runbooks.md#hitparadegateblocked

      - alert: HitparadeBatchBehind
        expr: >-
          time() - max by (deployment) (hitparade_batch_as_of_timestamp_seconds)
          > max by (deployment) (hitparade_batch_fresh_for_seconds) + 1800
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The exact boards of {{ $labels.deployment }} are old"
          runbook_url: runbooks.md#hitparadebatchbehind

      - alert: HitparadeAuditMissing
        expr: >-
          time() - max by (deployment) (hitparade_batch_audited_timestamp_seconds) > 30 * 3600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.deployment }} has had no audit for 30 hours"
          runbook_url: runbooks.md#hitparadeauditmissing

      - alert: HitparadeExpressionsFail
        expr: sum by (deployment, chart) (hitparade_batch_failed_expressions) > 0
        labels: {severity: warning}
        annotations:
          summary: "The chart {{ $labels.chart }} of {{ $labels.deployment }} leaves out events"
          runbook_url: runbooks.md#hitparadeexpressionsfail

      - alert: HitparadeFilesRefused
        expr: hitparade_batch_refused_files > 0
        labels: {severity: warning}
        annotations:
          summary: "The source folder of {{ $labels.deployment }} has files that cannot be loaded"
          runbook_url: runbooks.md#hitparadefilesrefused

      - alert: HitparadeLiveError
        expr: hitparade_batch_live_overlap < 0.9
        for: 3h
        labels: {severity: warning}
        annotations:
          summary: "The live boards of {{ $labels.deployment }} keep differing from the exact ones"
          runbook_url: runbooks.md#hitparadeliveerror

      - alert: HitparadeUnexplainedDifference
        expr: hitparade_batch_unexplained == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.deployment }} has a {{ $labels.check }} difference with no known cause"
          runbook_url: runbooks.md#hitparadeunexplaineddifference
