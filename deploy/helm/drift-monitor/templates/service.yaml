apiVersion: v1
kind: Service
metadata:
  {{- include "drift-monitor.metadata" . | nindent 2 }}
spec:
  # The page is wanted most when the monitor is not ready.
  publishNotReadyAddresses: true
  selector:
    {{- include "drift-monitor.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 9464, targetPort: http}
