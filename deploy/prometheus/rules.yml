# No rule keeps the `instance` label, so replicas and takeovers make one page and not several.
# Each has the form `QUERY > THRESHOLD`, from which grafana/generate.py makes Grafana's rules.
groups:
  # The monitor has already judged these, so they do not wait. While it restarts, the last value
  # stands: a gap in the scrapes must not resolve an incident and then page for it again.
  - name: drift-monitor-streams
    rules:
      - alert: StreamQuality
        expr: |
          (
            max by (namespace, job, stream, kind, severity) (drift_monitor_incidents{kind="quality", severity!="info"})
            or last_over_time(
              max by (namespace, job, stream, kind, severity) (drift_monitor_incidents{kind="quality", severity!="info"})[15m:]
            )
          ) > 0
        annotations:
          summary: "The feed of {{ $labels.stream }} is broken"
          runbook_url: docs/runbook.md#streamquality
          features: &features >-
            {{ range $i, $blamed := printf "max by (feature, change) (drift_monitor_blamed_feature{namespace=%q, job=%q, stream=%q, kind=%q})"
            $labels.namespace $labels.job $labels.stream $labels.kind | query | sortByLabel "feature" -}}
            {{ if $i }}, {{ end }}{{ $blamed.Labels.feature }} ({{ $blamed.Labels.change }}){{ end }}

      - alert: StreamDrift
        expr: |
          (
            max by (namespace, job, stream, kind, severity) (drift_monitor_incidents{kind="drift", severity!="info"})
            or last_over_time(
              max by (namespace, job, stream, kind, severity) (drift_monitor_incidents{kind="drift", severity!="info"})[15m:]
            )
          ) > 0
        annotations:
          summary: "The inputs of {{ $labels.stream }} have changed"
          runbook_url: docs/runbook.md#streamdrift
          features: *features

      - alert: StreamNovelty
        expr: |
          (
            max by (namespace, job, stream, kind, severity) (drift_monitor_incidents{kind="novelty", severity!="info"})
            or last_over_time(
              max by (namespace, job, stream, kind, severity) (drift_monitor_incidents{kind="novelty", severity!="info"})[15m:]
            )
          ) > 0
        annotations:
          summary: "{{ $labels.stream }} has records unlike any before"
          runbook_url: docs/runbook.md#streamnovelty
          features: *features

      - alert: StreamConcept
        expr: |
          (
            max by (namespace, job, stream, kind, severity) (drift_monitor_incidents{kind="concept", severity!="info"})
            or last_over_time(
              max by (namespace, job, stream, kind, severity) (drift_monitor_incidents{kind="concept", severity!="info"})[15m:]
            )
          ) > 0
        annotations:
          summary: "The errors of the model on {{ $labels.stream }} have changed"
          runbook_url: docs/runbook.md#streamconcept
          features: *features

  - name: drift-monitor-health
    rules:
      # A pod that cannot be scheduled is no target at all, so a job is remembered for a day.
      - alert: DriftMonitorDown
        expr: |
          1 - (
            max by (namespace, job) (up{job=~".*drift-monitor.*"})
            or 0 * max by (namespace, job) (last_over_time(up{job=~".*drift-monitor.*"}[1d]))
            or 0 * absent_over_time(up{job=~".*drift-monitor.*"}[1d])
          ) > 0
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: "No drift-monitor answers, so nothing is being watched"
          runbook_url: docs/runbook.md#driftmonitordown

      - alert: DriftMonitorStalled
        expr: |
          time() - min by (namespace, job) (drift_monitor_last_progress_timestamp_seconds) > 180
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "The loop of drift-monitor has stopped turning"
          runbook_url: docs/runbook.md#driftmonitorstalled

      - alert: DriftMonitorBrokerUnreachable
        expr: |
          1 - min by (namespace, job) (drift_monitor_broker_reachable) > 0
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: "drift-monitor cannot reach Kafka"
          runbook_url: docs/runbook.md#driftmonitorbrokerunreachable

      - alert: DriftMonitorNotReady
        expr: |
          max by (namespace, job) (drift_monitor_broker_reachable - drift_monitor_ready) > 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "drift-monitor reaches Kafka, but cannot work"
          runbook_url: docs/runbook.md#driftmonitornotready

      - alert: DriftMonitorStreamUnjudged
        expr: |
          1 - (
            max by (namespace, job, stream) (drift_monitor_stream_info)
            or 0 * max by (namespace, job, stream) (drift_monitor_partitions)
          ) > 0
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: "No replica judges {{ $labels.stream }}"
          runbook_url: docs/runbook.md#driftmonitorstreamunjudged

      - alert: DriftMonitorStreamPaused
        expr: |
          max by (namespace, job, stream) (drift_monitor_paused) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "drift-monitor has stopped reading {{ $labels.stream }}"
          runbook_url: docs/runbook.md#driftmonitorstreampaused

      - alert: DriftMonitorLagging
        expr: |
          sum by (namespace, job, stream) (drift_monitor_lag_records)
          / clamp_min(max by (namespace, job, stream) (rate(drift_monitor_records_total[5m])), 1) > 300
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "drift-monitor is more than five minutes of reading behind on {{ $labels.stream }}"
          runbook_url: docs/runbook.md#driftmonitorlagging

      # Not increase(), which would miss a jump made at start-up, before the first scrape.
      - alert: DriftMonitorRecordsSkipped
        expr: |
          sum by (namespace, job, stream) (drift_monitor_offset_jumps_total) - (
            max_over_time(sum by (namespace, job, stream) (drift_monitor_offset_jumps_total)[1d:] offset 1h)
            or 0 * sum by (namespace, job, stream) (drift_monitor_offset_jumps_total)
          ) > 0
        labels:
          severity: warning
        annotations:
          summary: "Records of {{ $labels.stream }} were gone before drift-monitor read them"
          runbook_url: docs/runbook.md#driftmonitorrecordsskipped

      - alert: DriftMonitorDeliveryFailing
        expr: |
          max by (namespace, job, destination) (
            time() - drift_monitor_delivery_oldest_timestamp_seconds
            or 0 * drift_monitor_delivery_pending_messages
          ) > 300
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "Messages for {{ $labels.destination }} have waited more than five minutes"
          runbook_url: docs/runbook.md#driftmonitordeliveryfailing

      - alert: DriftMonitorMessagesDropped
        expr: |
          max by (namespace, job, destination) (
            drift_monitor_dropped_messages_total
            - (drift_monitor_dropped_messages_total offset 1h or 0 * drift_monitor_dropped_messages_total)
          ) > 0
        labels:
          severity: warning
        annotations:
          summary: "Messages for {{ $labels.destination }} were given up"
          runbook_url: docs/runbook.md#driftmonitormessagesdropped
