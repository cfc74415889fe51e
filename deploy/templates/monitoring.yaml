{{- if and .Values.monitoring.enabled .Values.registry.enabled }}
{{- $name := .Release.Name }}
{{- $values := .Values.monitoring }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{ toJson $values.labels }}
spec:
  selector: {matchLabels: {app: {{ $name }}}}
  endpoints:
    - port: http
      authorization: {credentials: {name: {{ quote $values.secret }}, key: token}}
      # The alert rules look for this job, whatever the release is called.
      relabelings: [{action: replace, targetLabel: job, replacement: agent-registry}]
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{ toJson $values.labels }}
spec:
  {{- .Files.Get "prometheus/alerts.yml" | nindent 2 }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-dashboard
  namespace: {{ quote .Release.Namespace }}
  labels: {grafana_dashboard: "1"}  # Grafana's sidecar loads the ConfigMaps that have this label.
data:
  agent-registry.json: {{ .Files.Get "grafana/dashboard.json" | quote }}
{{- end }}
