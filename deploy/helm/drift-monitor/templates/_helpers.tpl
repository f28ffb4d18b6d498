{{/* Becomes the Prometheus job, in which the rules look for "drift-monitor". */}}
{{- define "drift-monitor.name" -}}
{{- if contains "drift-monitor" .Release.Name -}}
{{ .Release.Name }}
{{- else -}}
{{ .Release.Name | trunc 49 | trimSuffix "-" }}-drift-monitor
{{- end -}}
{{- end -}}

{{- define "drift-monitor.selector" -}}
app.kubernetes.io/name: drift-monitor
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "drift-monitor.metadata" -}}
name: {{ include "drift-monitor.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "drift-monitor.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{- define "drift-monitor.config" -}}
{{- $http := dict "host" "0.0.0.0" "port" 9464 -}}
{{- if .Values.tokenSecret }}{{ $_ := set $http "token" "${DRIFT_MONITOR_TOKEN}" }}{{ end -}}
{{- merge (dict "http" $http "state_dir" "/var/lib/drift-monitor") (omit .Values.config "http") | toYaml -}}
{{- end -}}
