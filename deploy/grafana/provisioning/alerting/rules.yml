# Written by generate.py from prometheus/rules.yml.
apiVersion: 1
groups:
- name: drift-monitor-streams
  folder: Drift monitor
  interval: 30s
  rules:
  - uid: StreamQuality
    title: StreamQuality
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange: {from: 600, to: 0}
      model: {refId: A, expr: '( max by (namespace, job, stream, kind, severity) (drift_monitor_incidents{kind="quality",
          severity!="info"}) or last_over_time( max by (namespace, job, stream, kind, severity) (drift_monitor_incidents{kind="quality",
          severity!="info"})[15m:] ) )', instant: true}
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange: {from: 600, to: 0}
      model:
        refId: B
        type: threshold
        expression: A
        conditions:
        - evaluator:
            type: gt
            params: [0.0]
    for: 0s
    noDataState: OK
    execErrState: Error
    labels: {}
    annotations: {summary: 'The feed of {{ .Labels.stream }} is broken', runbook_url: docs/runbook.md#streamquality}
  - uid: StreamDrift
    title: StreamDrift
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange: {from: 600, to: 0}
      model: {refId: A, expr: '( max by (namespace, job, stream, kind, severity) (drift_monitor_incidents{kind="drift",
          severity!="info"}) or last_over_time( max by (namespace, job, stream, kind, severity) (drift_monitor_incidents{kind="drift",
          severity!="info"})[15m:] ) )', instant: true}
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange: {from: 600, to: 0}
      model:
        refId: B
        type: threshold
        expression: A
        conditions:
        - evaluator:
            type: gt
            params: [0.0]
    for: 0s
    noDataState: OK
    execErrState: Error
    labels: {}
    annotations: {summary: 'The inputs of {{ .Labels.stream }} have changed', runbook_url: docs/runbook.md#streamdrift}
  - uid: StreamNovelty
    title: StreamNovelty
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange: {from: 600, to: 0}
      model: {refId: A, expr: '( max by (namespace, job, stream, kind, severity) (drift_monitor_incidents{kind="novelty",
          severity!="info"}) or last_over_time( max by (namespace, job, stream, kind, severity) (drift_monitor_incidents{kind="novelty",
          severity!="info"})[15m:] ) )', instant: true}
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange: {from: 600, to: 0}
      model:
        refId: B
        type: threshold
        expression: A
        conditions:
        - evaluator:
            type: gt
            params: [0.0]
    for: 0s
    noDataState: OK
    execErrState: Error
    labels: {}
    annotations: {summary: '{{ .Labels.stream }} has records unlike any before', runbook_url: docs/runbook.md#streamnovelty}
  - uid: StreamConcept
    title: StreamConcept
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange: {from: 600, to: 0}
      model: {refId: A, expr: '( max by (namespace, job, stream, kind, severity) (drift_monitor_incidents{kind="concept",
          severity!="info"}) or last_over_time( max by (namespace, job, stream, kind, severity) (drift_monitor_incidents{kind="concept",
          severity!="info"})[15m:] ) )', instant: true}
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange: {from: 600, to: 0}
      model:
        refId: B
        type: threshold
        expression: A
        conditions:
        - evaluator:
            type: gt
            params: [0.0]
    for: 0s
    noDataState: OK
    execErrState: Error
    labels: {}
    annotations: {summary: 'The errors of the model on {{ .Labels.stream }} have changed', runbook_url: docs/runbook.md#streamconcept}
- name: drift-monitor-health
  folder: Drift monitor
  interval: 30s
  rules:
  - uid: DriftMonitorDown
    title: DriftMonitorDown
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange: {from: 600, to: 0}
      model: {refId: A, expr: '1 - ( max by (namespace, job) (up{job=~".*drift-monitor.*"}) or 0 * max
          by (namespace, job) (last_over_time(up{job=~".*drift-monitor.*"}[1d])) or 0 * absent_over_time(up{job=~".*drift-monitor.*"}[1d])
          )', instant: true}
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange: {from: 600, to: 0}
      model:
        refId: B
        type: threshold
        expression: A
        conditions:
        - evaluator:
            type: gt
            params: [0.0]
    for: 3m
    noDataState: OK
    execErrState: Error
    labels: {severity: critical}
    annotations: {summary: 'No drift-monitor answers, so nothing is being watched', runbook_url: docs/runbook.md#driftmonitordown}
  - uid: DriftMonitorStalled
    title: DriftMonitorStalled
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange: {from: 600, to: 0}
      model: {refId: A, expr: 'time() - min by (namespace, job) (drift_monitor_last_progress_timestamp_seconds)',
        instant: true}
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange: {from: 600, to: 0}
      model:
        refId: B
        type: threshold
        expression: A
        conditions:
        - evaluator:
            type: gt
            params: [180.0]
    for: 2m
    noDataState: OK
    execErrState: Error
    labels: {severity: critical}
    annotations: {summary: The loop of drift-monitor has stopped turning, runbook_url: docs/runbook.md#driftmonitorstalled}
  - uid: DriftMonitorBrokerUnreachable
    title: DriftMonitorBrokerUnreachable
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange: {from: 600, to: 0}
      model: {refId: A, expr: '1 - min by (namespace, job) (drift_monitor_broker_reachable)', instant: true}
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange: {from: 600, to: 0}
      model:
        refId: B
        type: threshold
        expression: A
        conditions:
        - evaluator:
            type: gt
            params: [0.0]
    for: 3m
    noDataState: OK
    execErrState: Error
    labels: {severity: critical}
    annotations: {summary: drift-monitor cannot reach Kafka, runbook_url: docs/runbook.md#driftmonitorbrokerunreachable}
  - uid: DriftMonitorNotReady
    title: DriftMonitorNotReady
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange: {from: 600, to: 0}
      model: {refId: A, expr: 'max by (namespace, job) (drift_monitor_broker_reachable - drift_monitor_ready)',
        instant: true}
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange: {from: 600, to: 0}
      model:
        refId: B
        type: threshold
        expression: A
        conditions:
        - evaluator:
            type: gt
            params: [0.0]
    for: 5m
    noDataState: OK
    execErrState: Error
    labels: {severity: critical}
    annotations: {summary: 'drift-monitor reaches Kafka, but cannot work', runbook_url: docs/runbook.md#driftmonitornotready}
  - uid: DriftMonitorStreamUnjudged
    title: DriftMonitorStreamUnjudged
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange: {from: 600, to: 0}
      model: {refId: A, expr: '1 - ( max by (namespace, job, stream) (drift_monitor_stream_info) or 0
          * max by (namespace, job, stream) (drift_monitor_partitions) )', instant: true}
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange: {from: 600, to: 0}
      model:
        refId: B
        type: threshold
        expression: A
        conditions:
        - evaluator:
            type: gt
            params: [0.0]
    for: 10m
    noDataState: OK
    execErrState: Error
    labels: {severity: critical}
    annotations: {summary: 'No replica judges {{ .Labels.stream }}', runbook_url: docs/runbook.md#driftmonitorstreamunjudged}
  - uid: DriftMonitorStreamPaused
    title: DriftMonitorStreamPaused
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange: {from: 600, to: 0}
      model: {refId: A, expr: 'max by (namespace, job, stream) (drift_monitor_paused)', instant: true}
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange: {from: 600, to: 0}
      model:
        refId: B
        type: threshold
        expression: A
        conditions:
        - evaluator:
            type: gt
            params: [0.0]
    for: 5m
    noDataState: OK
    execErrState: Error
    labels: {severity: warning}
    annotations: {summary: 'drift-monitor has stopped reading {{ .Labels.stream }}', runbook_url: docs/runbook.md#driftmonitorstreampaused}
  - uid: DriftMonitorLagging
    title: DriftMonitorLagging
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange: {from: 600, to: 0}
      model: {refId: A, expr: 'sum by (namespace, job, stream) (drift_monitor_lag_records) / clamp_min(max
          by (namespace, job, stream) (rate(drift_monitor_records_total[5m])), 1)', instant: true}
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange: {from: 600, to: 0}
      model:
        refId: B
        type: threshold
        expression: A
        conditions:
        - evaluator:
            type: gt
            params: [300.0]
    for: 15m
    noDataState: OK
    execErrState: Error
    labels: {severity: warning}
    annotations: {summary: 'drift-monitor is more than five minutes of reading behind on {{ .Labels.stream
        }}', runbook_url: docs/runbook.md#driftmonitorlagging}
  - uid: DriftMonitorRecordsSkipped
    title: DriftMonitorRecordsSkipped
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange: {from: 600, to: 0}
      model: {refId: A, expr: 'sum by (namespace, job, stream) (drift_monitor_offset_jumps_total) - (
          max_over_time(sum by (namespace, job, stream) (drift_monitor_offset_jumps_total)[1d:] offset
          1h) or 0 * sum by (namespace, job, stream) (drift_monitor_offset_jumps_total) )', instant: true}
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange: {from: 600, to: 0}
      model:
        refId: B
        type: threshold
        expression: A
        conditions:
        - evaluator:
            type: gt
            params: [0.0]
    for: 0s
    noDataState: OK
    execErrState: Error
    labels: {severity: warning}
    annotations: {summary: 'Records of {{ .Labels.stream }} were gone before drift-monitor read them',
      runbook_url: docs/runbook.md#driftmonitorrecordsskipped}
  - uid: DriftMonitorDeliveryFailing
    title: DriftMonitorDeliveryFailing
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange: {from: 600, to: 0}
      model: {refId: A, expr: 'max by (namespace, job, destination) ( time() - drift_monitor_delivery_oldest_timestamp_seconds
          or 0 * drift_monitor_delivery_pending_messages )', instant: true}
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange: {from: 600, to: 0}
      model:
        refId: B
        type: threshold
        expression: A
        conditions:
        - evaluator:
            type: gt
            params: [300.0]
    for: 1m
    noDataState: OK
    execErrState: Error
    labels: {severity: critical}
    annotations: {summary: 'Messages for {{ .Labels.destination }} have waited more than five minutes',
      runbook_url: docs/runbook.md#driftmonitordeliveryfailing}
  - uid: DriftMonitorMessagesDropped
    title: DriftMonitorMessagesDropped
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange: {from: 600, to: 0}
      model: {refId: A, expr: 'max by (namespace, job, destination) ( drift_monitor_dropped_messages_total
          - (drift_monitor_dropped_messages_total offset 1h or 0 * drift_monitor_dropped_messages_total)
          )', instant: true}
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange: {from: 600, to: 0}
      model:
        refId: B
        type: threshold
        expression: A
        conditions:
        - evaluator:
            type: gt
            params: [0.0]
    for: 0s
    noDataState: OK
    execErrState: Error
    labels: {severity: warning}
    annotations: {summary: 'Messages for {{ .Labels.destination }} were given up', runbook_url: docs/runbook.md#driftmonitormessagesdropped}
