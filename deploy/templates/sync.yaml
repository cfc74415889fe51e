{{- if .Values.sync.enabled }}
{{- $name := printf "%s-sync" .Release.Name }}
{{- $home := .Release.Namespace }}
{{- $values := .Values.sync }}
{{- $watched := $values.kubeNamespaces | default (list $home) | uniq }}
{{- $ownUrl := .Values.registry.enabled | ternary (printf "http://%s:8420" .Release.Name) "" }}
{{- $url := $values.registryUrl | default $ownUrl | required "Set sync.registryUrl, as this release has no registry." }}
apiVersion: v1
kind: ServiceAccount
metadata: {name: {{ $name }}, namespace: {{ quote $home }}}
{{- range $watched }}
{{- /* Releases in several namespaces may watch the same one, so a Role away from home says whose it is. */}}
{{- $role := eq . $home | ternary $name (printf "%s-%s" $name $home) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: {{ $role }}, namespace: {{ quote . }}}
rules:
  - {apiGroups: [""], resources: [services], verbs: [list, watch]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: {{ $role }}, namespace: {{ quote . }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $role }}}
subjects: [{kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote $home }}}]
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ $name }}, namespace: {{ quote $home }}}
spec:
  replicas: 1
  strategy: {type: Recreate}  # While no pod runs, agents stay registered, and the registry goes on checking them.
  selector: {matchLabels: {app: {{ $name }}}}
  template:
    metadata:
      labels: {app: {{ $name }}}
      annotations: {{ toJson $values.podAnnotations }}
    spec:
      {{- include "agent-registry.pod" (list . $values) | nindent 6 }}
      serviceAccountName: {{ $name }}
      containers:
        - name: sync
          {{- include "agent-registry.container" (list . $values) | nindent 10 }}
          args:
            - sync
            - kubernetes
            {{- range $watched }}
            - {{ printf "--kube-namespace=%s" . | quote }}
            {{- end }}
            {{- range $values.flags }}
            - {{ quote . }}
            {{- end }}
          env:
            - {name: AGENT_REGISTRY_URL, value: {{ quote $url }}}
            {{- range $values.env }}
            - {{ toJson . }}
            {{- end }}
          volumeMounts: {{ toJson $values.volumeMounts }}
      volumes: {{ toJson $values.volumes }}
{{- end }}
