apiVersion: 1
providers:
  - name: drift-monitor
    folder: Drift monitor
    type: file
    options:
      path: /etc/grafana/dashboards
