{{- $many := gt (int .Values.replicaCount) 1 }}
{{- if and $many (not .Values.config.kafka.replicas) }}
{{- fail "a replicaCount above 1 needs config.kafka.replicas: true, or each pod would page by itself" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "drift-monitor.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicaCount }}
  strategy:
    {{- if $many }}
    type: RollingUpdate
    # Stated, since defaults that the server fills in would block the way back to Recreate.
    rollingUpdate: {maxSurge: 1, maxUnavailable: 1}
    {{- else }}
    type: Recreate  # only one process may hold a state folder
    {{- end }}
  selector:
    matchLabels:
      {{- include "drift-monitor.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "drift-monitor.selector" . | nindent 8 }}
      annotations:
        checksum/config: {{ include "drift-monitor.config" . | sha256sum }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      affinity: {{ toJson .Values.affinity }}
      containers:
        - name: monitor
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          args: [run, /etc/drift-monitor/config.yaml]
          ports:
            - {name: http, containerPort: 9464}
          {{- with .Values.tokenSecret }}
          env:
            - name: DRIFT_MONITOR_TOKEN
              valueFrom:
                secretKeyRef: {name: {{ quote . }}, key: token}
          {{- end }}
          envFrom: {{ toJson .Values.envFrom }}
          {{- $memory := printf "%dMi" (len .Values.config.streams | mul 32 | add 1024) }}
          resources: {{ dict "limits" (dict "memory" $memory) | merge (deepCopy .Values.resources) | toJson }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 30
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          volumeMounts:
            - {name: config, mountPath: /etc/drift-monitor, readOnly: true}
            - {name: state, mountPath: /var/lib/drift-monitor}
            - {name: tmp, mountPath: /tmp}
            {{- range .Values.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ include "drift-monitor.name" . }}}
        - name: state
          {{- if $many }}
          emptyDir: {}
          {{- else }}
          persistentVolumeClaim:
            claimName: {{ .Values.persistence.existingClaim | default (include "drift-monitor.name" .) }}
          {{- end }}
        - {name: tmp, emptyDir: {}}
        {{- range .Values.volumes }}
        - {{ toJson . }}
        {{- end }}
