# The registry, on Postgres. Build the image and push it to your own image registry. Make the secret `agent-registry`
# with the keys AGENT_REGISTRY_DATABASE_URL and AGENT_REGISTRY_ADMIN_TOKEN.
apiVersion: apps/v1
kind: Deployment
metadata: {name: agent-registry}
spec:
  replicas: 2
  selector: {matchLabels: {app: agent-registry}}
  template:
    metadata: {labels: {app: agent-registry}}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false  # or the Service below would set AGENT_REGISTRY_PORT to a URL
      securityContext: {runAsNonRoot: true, fsGroup: 10001, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: registry
          image: images.example/agent-registry
          args: [serve, --allow-network, 10.244.0.0/16, --allow-network, 10.96.0.0/12]  # your pods and services
          envFrom: [{secretRef: {name: agent-registry}}]
          ports: [{containerPort: 8420}]
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          startupProbe: {httpGet: {path: /readyz, port: 8420}, periodSeconds: 2, failureThreshold: 90}
          readinessProbe: {httpGet: {path: /readyz, port: 8420}}
          livenessProbe: {httpGet: {path: /healthz, port: 8420}, timeoutSeconds: 5}
          volumeMounts: [{name: data, mountPath: /data}]
      volumes: [{name: data, emptyDir: {}}]  # it holds only the models
---
apiVersion: v1
kind: Service
metadata: {name: agent-registry}
spec:
  selector: {app: agent-registry}
  ports: [{port: 8420}]
