# promtool test rules rules_test.yml
rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  - name: drift pages once through a takeover, names its fields, and resolves
    interval: 1m
    input_series:
      - series: 'drift_monitor_incidents{job="drift-monitor", instance="a", stream="pay", kind="drift", severity="warning"}'
        values: 0x4 1x4 stale
      - series: 'drift_monitor_incidents{job="drift-monitor", instance="b", stream="pay", kind="drift", severity="warning"}'
        values: _x14 1x4 0x20
      - series: 'drift_monitor_blamed_feature{job="drift-monitor", instance="a", stream="pay", kind="drift", feature="amount", change="location"}'
        values: _x5 2x4 stale
      - series: 'drift_monitor_blamed_feature{job="drift-monitor", instance="a", stream="pay", kind="drift", feature="country", change="mix"}'
        values: _x5 1x4 stale
    alert_rule_test:
      - {eval_time: 4m, alertname: StreamDrift, exp_alerts: []}
      - eval_time: 6m
        alertname: StreamDrift
        exp_alerts:
          - exp_labels: {job: drift-monitor, stream: pay, kind: drift, severity: warning}
            exp_annotations:
              summary: The inputs of pay have changed
              runbook_url: docs/runbook.md#streamdrift
              features: amount (location), country (mix)
      - eval_time: 12m
        alertname: StreamDrift
        exp_alerts:
          - exp_labels: {job: drift-monitor, stream: pay, kind: drift, severity: warning}
            exp_annotations:
              summary: The inputs of pay have changed
              runbook_url: docs/runbook.md#streamdrift
              features: ""
      - eval_time: 16m
        alertname: StreamDrift
        exp_alerts:
          - exp_labels: {job: drift-monitor, stream: pay, kind: drift, severity: warning}
            exp_annotations:
              summary: The inputs of pay have changed
              runbook_url: docs/runbook.md#streamdrift
              features: ""
      - {eval_time: 20m, alertname: StreamDrift, exp_alerts: []}

  - name: a kind that the domain does not page on stays silent
    interval: 1m
    input_series:
      - series: 'drift_monitor_incidents{job="drift-monitor", instance="a", stream="pay", kind="drift", severity="info"}'
        values: 1x10
    alert_rule_test:
      - {eval_time: 5m, alertname: StreamDrift, exp_alerts: []}

  - name: a restart does not revive what another replica resolved
    interval: 1m
    input_series:
      - series: 'drift_monitor_incidents{job="drift-monitor", instance="a", stream="pay", kind="drift", severity="warning"}'
        values: 1x2 stale
      - series: 'drift_monitor_incidents{job="drift-monitor", instance="b", stream="pay", kind="drift", severity="warning"}'
        values: _x3 1 0 0 stale
    alert_rule_test:
      - {eval_time: 8m, alertname: StreamDrift, exp_alerts: []}

  - name: quality pages once, though two replicas report it
    interval: 1m
    input_series:
      - series: 'drift_monitor_incidents{job="drift-monitor", instance="a", stream="pay", kind="quality", severity="critical"}'
        values: 0x4 1x4
      - series: 'drift_monitor_incidents{job="drift-monitor", instance="b", stream="pay", kind="quality", severity="critical"}'
        values: 0x4 1x4
    alert_rule_test:
      - {eval_time: 4m, alertname: StreamQuality, exp_alerts: []}
      - eval_time: 6m
        alertname: StreamQuality
        exp_alerts:
          - exp_labels: {job: drift-monitor, stream: pay, kind: quality, severity: critical}
            exp_annotations:
              summary: The feed of pay is broken
              runbook_url: docs/runbook.md#streamquality
              features: ""

  - name: novelty pages once, though two replicas report it
    interval: 1m
    input_series:
      - series: 'drift_monitor_incidents{job="drift-monitor", instance="a", stream="pay", kind="novelty", severity="warning"}'
        values: 0x4 1x4
      - series: 'drift_monitor_incidents{job="drift-monitor", instance="b", stream="pay", kind="novelty", severity="warning"}'
        values: 0x4 1x4
    alert_rule_test:
      - {eval_time: 4m, alertname: StreamNovelty, exp_alerts: []}
      - eval_time: 6m
        alertname: StreamNovelty
        exp_alerts:
          - exp_labels: {job: drift-monitor, stream: pay, kind: novelty, severity: warning}
            exp_annotations:
              summary: pay has records unlike any before
              runbook_url: docs/runbook.md#streamnovelty
              features: ""

  - name: concept pages once, though two replicas report it
    interval: 1m
    input_series:
      - series: 'drift_monitor_incidents{job="drift-monitor", instance="a", stream="pay", kind="concept", severity="warning"}'
        values: 0x4 1x4
      - series: 'drift_monitor_incidents{job="drift-monitor", instance="b", stream="pay", kind="concept", severity="warning"}'
        values: 0x4 1x4
    alert_rule_test:
      - {eval_time: 4m, alertname: StreamConcept, exp_alerts: []}
      - eval_time: 6m
        alertname: StreamConcept
        exp_alerts:
          - exp_labels: {job: drift-monitor, stream: pay, kind: concept, severity: warning}
            exp_annotations:
              summary: The errors of the model on pay have changed
              runbook_url: docs/runbook.md#streamconcept
              features: ""

  - name: down, once the last replica is
    interval: 1m
    input_series:
      - series: 'up{job="drift-monitor", instance="a"}'
        values: 1 0x30
      - series: 'up{job="drift-monitor", instance="b"}'
        values: 1x9 0x20
    alert_rule_test:
      - {eval_time: 9m, alertname: DriftMonitorDown, exp_alerts: []}
      - eval_time: 14m
        alertname: DriftMonitorDown
        exp_alerts:
          - exp_labels: {job: drift-monitor, severity: critical}
            exp_annotations:
              summary: No drift-monitor answers, so nothing is being watched
              runbook_url: docs/runbook.md#driftmonitordown

  - name: down, where there is no target at all
    interval: 1m
    input_series: []
    alert_rule_test:
      - {eval_time: 1m, alertname: DriftMonitorDown, exp_alerts: []}
      - eval_time: 4m
        alertname: DriftMonitorDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No drift-monitor answers, so nothing is being watched
              runbook_url: docs/runbook.md#driftmonitordown

  - name: down, where one deployment's target has vanished and another's is up
    interval: 1m
    input_series:
      - series: 'up{job="drift-monitor", namespace="risk"}'
        values: 1x9 stale
      - series: 'up{job="drift-monitor", namespace="plant"}'
        values: 1x30
    alert_rule_test:
      - {eval_time: 12m, alertname: DriftMonitorDown, exp_alerts: []}
      - eval_time: 25m
        alertname: DriftMonitorDown
        exp_alerts:
          - exp_labels: {namespace: risk, job: drift-monitor, severity: critical}
            exp_annotations:
              summary: No drift-monitor answers, so nothing is being watched
              runbook_url: docs/runbook.md#driftmonitordown

  - name: stalled, though another replica works
    interval: 1m
    input_series:
      - series: 'drift_monitor_last_progress_timestamp_seconds{job="drift-monitor", instance="a"}'
        values: 0+60x9 540x20
      - series: 'drift_monitor_last_progress_timestamp_seconds{job="drift-monitor", instance="b"}'
        values: 0+60x30
    alert_rule_test:
      - {eval_time: 10m, alertname: DriftMonitorStalled, exp_alerts: []}
      - eval_time: 16m
        alertname: DriftMonitorStalled
        exp_alerts:
          - exp_labels: {job: drift-monitor, severity: critical}
            exp_annotations:
              summary: The loop of drift-monitor has stopped turning
              runbook_url: docs/runbook.md#driftmonitorstalled

  - name: the broker is unreachable for more than a moment
    interval: 1m
    input_series:
      - series: 'drift_monitor_broker_reachable{job="drift-monitor", instance="a"}'
        values: 1 0 0 1x6 0x9
      - series: 'drift_monitor_broker_reachable{job="drift-monitor", instance="b"}'
        values: 1x9 0x9
    alert_rule_test:
      - {eval_time: 2m, alertname: DriftMonitorBrokerUnreachable, exp_alerts: []}
      - eval_time: 14m
        alertname: DriftMonitorBrokerUnreachable
        exp_alerts:
          - exp_labels: {job: drift-monitor, severity: critical}
            exp_annotations:
              summary: drift-monitor cannot reach Kafka
              runbook_url: docs/runbook.md#driftmonitorbrokerunreachable

  - name: not ready, for another cause than the broker
    interval: 1m
    input_series:
      - series: 'drift_monitor_broker_reachable{job="drift-monitor", instance="a"}'
        values: 0x9 1x9
      - series: 'drift_monitor_ready{job="drift-monitor", instance="a"}'
        values: 0x19
    alert_rule_test:
      - {eval_time: 9m, alertname: DriftMonitorNotReady, exp_alerts: []}
      - eval_time: 16m
        alertname: DriftMonitorNotReady
        exp_alerts:
          - exp_labels: {job: drift-monitor, severity: critical}
            exp_annotations:
              summary: drift-monitor reaches Kafka, but cannot work
              runbook_url: docs/runbook.md#driftmonitornotready

  - name: a stream has lost its judge
    interval: 1m
    input_series:
      - series: 'drift_monitor_partitions{job="drift-monitor", instance="a", stream="pay"}'
        values: 6x40
      - series: 'drift_monitor_partitions{job="drift-monitor", instance="b", stream="pay"}'
        values: 6x40
      - series: 'drift_monitor_stream_info{job="drift-monitor", instance="a", stream="pay", domain="fraud"}'
        values: 1x14 stale
    alert_rule_test:
      - {eval_time: 14m, alertname: DriftMonitorStreamUnjudged, exp_alerts: []}
      - eval_time: 26m
        alertname: DriftMonitorStreamUnjudged
        exp_alerts:
          - exp_labels: {job: drift-monitor, stream: pay, severity: critical}
            exp_annotations:
              summary: No replica judges pay
              runbook_url: docs/runbook.md#driftmonitorstreamunjudged

  - name: a stream is paused
    interval: 1m
    input_series:
      - series: 'drift_monitor_paused{job="drift-monitor", instance="a", stream="pay"}'
        values: 0x9 1x9
      - series: 'drift_monitor_paused{job="drift-monitor", instance="b", stream="pay"}'
        values: 0x9 1x9
    alert_rule_test:
      - {eval_time: 9m, alertname: DriftMonitorStreamPaused, exp_alerts: []}
      - eval_time: 16m
        alertname: DriftMonitorStreamPaused
        exp_alerts:
          - exp_labels: {job: drift-monitor, stream: pay, severity: warning}
            exp_annotations:
              summary: drift-monitor has stopped reading pay
              runbook_url: docs/runbook.md#driftmonitorstreampaused

  - name: lag is judged against the pace of reading, over all replicas
    interval: 1m
    input_series:
      - series: 'drift_monitor_records_total{job="drift-monitor", instance="a", stream="pay"}'
        values: 0+60000x60
      - series: 'drift_monitor_lag_records{job="drift-monitor", instance="a", stream="pay"}'
        values: 50000x29 200000x30
      - series: 'drift_monitor_lag_records{job="drift-monitor", instance="b", stream="pay"}'
        values: 50000x29 200000x30
    alert_rule_test:
      - {eval_time: 29m, alertname: DriftMonitorLagging, exp_alerts: []}
      - eval_time: 46m
        alertname: DriftMonitorLagging
        exp_alerts:
          - exp_labels: {job: drift-monitor, stream: pay, severity: warning}
            exp_annotations:
              summary: drift-monitor is more than five minutes of reading behind on pay
              runbook_url: docs/runbook.md#driftmonitorlagging

  - name: a jump before the first scrape is reported for an hour, and not again by the next pod
    interval: 1m
    input_series:
      - series: 'drift_monitor_offset_jumps_total{job="drift-monitor", instance="a", stream="pay"}'
        values: 0x9 stale
      - series: 'drift_monitor_offset_jumps_total{job="drift-monitor", instance="b", stream="pay"}'
        values: _x10 1x69 stale
      - series: 'drift_monitor_offset_jumps_total{job="drift-monitor", instance="c", stream="pay"}'
        values: _x80 1x20
    alert_rule_test:
      - {eval_time: 9m, alertname: DriftMonitorRecordsSkipped, exp_alerts: []}
      - eval_time: 11m
        alertname: DriftMonitorRecordsSkipped
        exp_alerts:
          - exp_labels: {job: drift-monitor, stream: pay, severity: warning}
            exp_annotations:
              summary: Records of pay were gone before drift-monitor read them
              runbook_url: docs/runbook.md#driftmonitorrecordsskipped
      - {eval_time: 75m, alertname: DriftMonitorRecordsSkipped, exp_alerts: []}
      - {eval_time: 90m, alertname: DriftMonitorRecordsSkipped, exp_alerts: []}

  - name: a message is stuck, and then arrives
    interval: 1m
    input_series:
      - series: 'drift_monitor_delivery_pending_messages{job="drift-monitor", instance="a", destination="slack"}'
        values: 0x4 1x14 0x9
      - series: 'drift_monitor_delivery_oldest_timestamp_seconds{job="drift-monitor", instance="a", destination="slack"}'
        values: _x5 300x14 stale
    alert_rule_test:
      - {eval_time: 8m, alertname: DriftMonitorDeliveryFailing, exp_alerts: []}
      - eval_time: 13m
        alertname: DriftMonitorDeliveryFailing
        exp_alerts:
          - exp_labels: {job: drift-monitor, destination: slack, severity: critical}
            exp_annotations:
              summary: Messages for slack have waited more than five minutes
              runbook_url: docs/runbook.md#driftmonitordeliveryfailing
      - {eval_time: 22m, alertname: DriftMonitorDeliveryFailing, exp_alerts: []}

  - name: messages are dropped
    interval: 1m
    input_series:
      - series: 'drift_monitor_dropped_messages_total{job="drift-monitor", instance="a", destination="slack"}'
        values: 0x9 3x9
    alert_rule_test:
      - {eval_time: 9m, alertname: DriftMonitorMessagesDropped, exp_alerts: []}
      - eval_time: 11m
        alertname: DriftMonitorMessagesDropped
        exp_alerts:
          - exp_labels: {job: drift-monitor, destination: slack, severity: warning}
            exp_annotations:
              summary: Messages for slack were given up
              runbook_url: docs/runbook.md#driftmonitormessagesdropped
