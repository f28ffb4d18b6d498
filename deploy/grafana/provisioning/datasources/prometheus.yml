apiVersion: 1
datasources:
  - name: Prometheus
    uid: prometheus  # the alert rules name it
    type: prometheus
    access: proxy
    url: http://prometheus:9090
