# Registers the pods of this Kubernetes namespace's A2A Services. Make the secret `agent-registry-sync` with the key
# AGENT_REGISTRY_TOKEN. Give it a publisher's token: whoever can make a Service here registers agents with it.
apiVersion: v1
kind: ServiceAccount
metadata: {name: agent-registry-sync}
---
# For each further --kube-namespace, make this Role and its binding there, and give the subject its `namespace`.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: agent-registry-sync}
rules:
  - {apiGroups: [""], resources: [services], verbs: [list, watch]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: agent-registry-sync}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: agent-registry-sync}
subjects: [{kind: ServiceAccount, name: agent-registry-sync}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: agent-registry-sync}
spec:
  replicas: 1
  strategy: {type: Recreate}  # while none runs, agents stay and their probes decide
  selector: {matchLabels: {app: agent-registry-sync}}
  template:
    metadata: {labels: {app: agent-registry-sync}}
    spec:
      serviceAccountName: agent-registry-sync
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: sync
          image: images.example/agent-registry
          args: [sync, kubernetes]
          env: [{name: AGENT_REGISTRY_URL, value: "http://agent-registry:8420"}]
          envFrom: [{secretRef: {name: agent-registry-sync}}]
          resources: {requests: {cpu: 10m, memory: 128Mi}}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
