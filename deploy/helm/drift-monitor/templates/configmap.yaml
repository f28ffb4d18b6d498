apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "drift-monitor.metadata" . | nindent 2 }}
data:
  config.yaml: |
    {{- include "drift-monitor.config" . | nindent 4 }}
