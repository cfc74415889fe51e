{{- if .Values.registry.enabled }}
{{- $name := .Release.Name }}
{{- $values := .Values.registry }}
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ $name }}, namespace: {{ quote .Release.Namespace }}}
spec:
  replicas: {{ $values.replicas }}
  strategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}
  selector: {matchLabels: {app: {{ $name }}}}
  template:
    metadata:
      labels: {app: {{ $name }}}
      annotations: {{ toJson $values.podAnnotations }}
    spec:
      {{- include "agent-registry.pod" (list . $values) | nindent 6 }}
      automountServiceAccountToken: false
      # After its calls have ended, a node needs a few more seconds to close its connections and write its records.
      terminationGracePeriodSeconds: {{ add $values.preStopSeconds $values.callGraceSeconds 10 }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {app: {{ $name }}}}
      containers:
        - name: registry
          {{- include "agent-registry.container" (list . $values) | nindent 10 }}
          args:
            - serve
            - --call-grace={{ $values.callGraceSeconds }}
            {{- range $values.allowNetworks }}
            - {{ printf "--allow-network=%s" . | quote }}
            {{- end }}
            {{- range $values.flags }}
            - {{ quote . }}
            {{- end }}
          env:
            # A pod does not start without these keys. If it did, it would make a database or a token of its own.
            {{- range list "AGENT_REGISTRY_DATABASE_URL" "AGENT_REGISTRY_ADMIN_TOKEN" "AGENT_REGISTRY_SECRET_KEY" }}
            - name: {{ . }}
              valueFrom: {secretKeyRef: {name: {{ quote $values.secret }}, key: {{ . }}}}
            {{- end }}
            {{- range $values.env }}
            - {{ toJson . }}
            {{- end }}
          ports: [{name: http, containerPort: 8420}]
          startupProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 2, timeoutSeconds: 5, failureThreshold: 90}
          readinessProbe: {httpGet: {path: /readyz, port: http}, timeoutSeconds: 5}
          livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 5}
          lifecycle: {preStop: {sleep: {seconds: {{ $values.preStopSeconds }}}}}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
            {{- range $values.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - {name: data, emptyDir: {}}  # It holds only the search models.
        - {name: tmp, emptyDir: {}}
        {{- range $values.volumes }}
        - {{ toJson . }}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {app: {{ $name }}}
spec:
  selector: {app: {{ $name }}}
  ports: [{name: http, port: 8420}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: {{ $name }}, namespace: {{ quote .Release.Namespace }}}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow  # A pod that never gets ready must not block the drain of its machine.
  selector: {matchLabels: {app: {{ $name }}}}
{{- end }}
