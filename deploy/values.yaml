# docs/kubernetes.md shows how to install this chart. values.schema.json refuses a misspelled key.

image:
  repository: ""  # Required. Build the Dockerfile, and push it to your own image registry.
  tag: ""  # Unset, the chart's appVersion. To pin a digest, write TAG@sha256:DIGEST.
  pullSecrets: []  # Names of Secrets.

registry:
  enabled: true
  replicas: 2
  # A Secret that you make. Each key becomes a variable, and these three are required: AGENT_REGISTRY_DATABASE_URL,
  # AGENT_REGISTRY_ADMIN_TOKEN and AGENT_REGISTRY_SECRET_KEY.
  secret: agent-registry
  allowNetworks: []  # The private ranges in which agents may be reached, such as those of your pods and Services.
  # More flags for `serve`, such as --public-url=https://agents.example. Leave out --port and --call-grace, because the
  # probes, the Service and the pod's time to stop would not follow them.
  flags: []
  # A stopping node first serves for preStopSeconds, while load balancers take it out. Its open calls then get
  # callGraceSeconds to finish.
  preStopSeconds: 5
  callGraceSeconds: 20
  resources:
    requests: {cpu: 500m, memory: 1536Mi}
  # These go into the pod as they are.
  env: []
  volumes: []
  volumeMounts: []
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []

# Runs `sync kubernetes`, which registers the pods of A2A Services.
sync:
  enabled: false
  # A Secret that you make, with a publisher's token in the key AGENT_REGISTRY_TOKEN. Whoever can make a Service in a
  # watched namespace registers agents with that token.
  secret: agent-registry-sync
  registryUrl: ""  # Unset, this release's registry.
  kubeNamespaces: []  # The Kubernetes namespaces to watch. Unset, the release's own.
  flags: []  # More flags for `sync kubernetes`, such as --selector=tier=agent.
  resources:
    requests: {cpu: 10m, memory: 128Mi}
  # These go into the pod as they are.
  env: []
  volumes: []
  volumeMounts: []
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []

# Adds a ServiceMonitor and a PrometheusRule for the Prometheus Operator, and a ConfigMap with the Grafana dashboard.
monitoring:
  enabled: false
  secret: agent-registry-metrics  # A Secret that you make, with a reader's token in the key `token`.
  labels: {}  # The labels by which your Prometheus selects its objects, such as {release: kube-prometheus-stack}.
