route:
  receiver: oncall
  group_by: [alertname, stream]

receivers:
  - name: oncall  # add slack_configs, pagerduty_configs or webhook_configs here

inhibit_rules:
  # One cause makes one page: without its broker, the monitor also lags and judges nothing.
  - source_matchers: ['alertname=~"DriftMonitor(Stalled|BrokerUnreachable|NotReady)"']
    target_matchers: ['alertname=~"DriftMonitor(Lagging|StreamUnjudged|StreamPaused)"']
    equal: [namespace, job]
