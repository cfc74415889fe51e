{{/* The fields that both pods have. It takes the chart's context and the pod's section of the values. */}}
{{- define "agent-registry.pod" -}}
{{- $root := index . 0 -}}
{{- $values := index . 1 -}}
enableServiceLinks: false  # Otherwise a Service named agent-registry would set AGENT_REGISTRY_PORT to a URL.
securityContext: {runAsNonRoot: true, fsGroup: 10001, seccompProfile: {type: RuntimeDefault}}
imagePullSecrets:
  {{- range $root.Values.image.pullSecrets }}
  - name: {{ quote . }}
  {{- end }}
nodeSelector: {{ toJson $values.nodeSelector }}
tolerations: {{ toJson $values.tolerations }}
{{- end }}

{{/* The fields that both containers have. It takes the same two arguments. */}}
{{- define "agent-registry.container" -}}
{{- $root := index . 0 -}}
{{- $values := index . 1 -}}
{{- $repository := required "Set image.repository to where you pushed the image." $root.Values.image.repository -}}
{{- $tag := $root.Values.image.tag | default $root.Chart.AppVersion -}}
{{- /* Kubernetes takes any text as an image, and a malformed one fails only when a machine pulls it. */ -}}
{{- if regexMatch "[:@][^/]*$" $repository -}}
{{- fail "image.repository must not end in a tag or a digest. Put that in image.tag." -}}
{{- end -}}
{{- if not (regexMatch `^\w[\w.-]*(@\w+:\w+)?$` $tag) -}}
{{- fail "image.tag must be TAG, or TAG@sha256:DIGEST." -}}
{{- end -}}
image: {{ printf "%s:%s" $repository $tag | quote }}
envFrom: [{secretRef: {name: {{ quote $values.secret }}}}]
resources: {{ toJson $values.resources }}
securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
{{- end }}
