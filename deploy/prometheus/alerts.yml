# Alert rules for Agent Registry. They expect the job `agent-registry` to scrape each node, with a token that reads
# every namespace. Nodes share one directory, so each rule about agents combines them into one alert.
groups:
  - name: agent-registry-skills
    rules:
      # Where a scrape adds a label `namespace`, as in Kubernetes, Prometheus renames ours. `label_replace` undoes that.
      - alert: SkillUnavailable
        expr: |
          max by (namespace, skill) (
            label_replace(agent_registry_skill_live_replicas, "namespace", "$1", "exported_namespace", "(.+)")
          ) == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: The skill {{ $labels.skill }} in {{ $labels.namespace }} has no live agent.
          description: Run `agent-registry list --status down` to see why. Remove agents that are not coming back.

      # Any reader can report any counts, so only trusted ones are used.
      - record: skill:agent_registry_skill_calls:increase5m
        expr: |
          sum by (namespace, skill) (label_replace(
            increase(agent_registry_skill_calls_total{skill!="", trusted="true"}[5m]),
            "namespace", "$1", "exported_namespace", "(.+)"
          ))

      - record: skill:agent_registry_skill_failures:increase5m
        expr: |
          sum by (namespace, skill) (label_replace(
            increase(agent_registry_skill_failures_total{skill!="", trusted="true"}[5m]),
            "namespace", "$1", "exported_namespace", "(.+)"
          ))

      # Failures include the calls that were not delivered: overload, a bad credential, or no live agent.
      - alert: SkillCallsFailing
        expr: |
          skill:agent_registry_skill_failures:increase5m / skill:agent_registry_skill_calls:increase5m > 0.2
          and skill:agent_registry_skill_failures:increase5m >= 5
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of the calls to {{ $labels.skill }} in {{ $labels.namespace }} fail."
          description: Run `agent-registry calls --failed` with --skill and --namespace to see the causes.

      - alert: ManyAgentsDown
        expr: |
          min(
            sum by (instance) (agent_registry_agents{status=~"down|invalid"})
              / sum by (instance) (agent_registry_agents{status=~"live|unproved|degraded|down|invalid"})
          ) > 0.25
          and min(sum by (instance) (agent_registry_agents{status=~"down|invalid"})) >= 5
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of the agents that should be running are down."
          description: Look for a cause that they share, such as a host, a network or a deploy.

  # No webhook tells of these.
  - name: agent-registry
    rules:
      - alert: RegistryDown
        expr: absent(up{job="agent-registry"} == 1)
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: No node of the registry can be scraped.
          description: Clients go on from their caches, but hear of no change. Check the nodes, and the scrape's token.

      - alert: RegistryNodeDown
        expr: up{job="agent-registry"} == 0 and on (job) up == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The registry's node {{ $labels.instance }} cannot be scraped.
          description: Another node still answers.

      - alert: RegistryStale
        expr: agent_registry_stale == 1
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: The registry's node {{ $labels.instance }} marks its replies stale.
          description: Its database is away, no crawler runs, or the crawler's network is suspect. Its log says which.

      - alert: RegistryChecksLate
        expr: min(agent_registry_crawl_lag_seconds) > 120
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Checks of agents are {{ $value | humanizeDuration }} late.
          description: An agent with no lease is handed out for that long after it dies. Raise --check-rate, or add a crawler.

      - alert: WebhooksNotDelivering
        expr: min by (state) (agent_registry_webhooks{state!="active"}) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} of the registry's webhooks are {{ $labels.state }}."
          description: Their receivers hear of nothing. Run `agent-registry webhook list` to see why.

      - alert: CallsNotLogged
        expr: sum by (instance) (increase(agent_registry_lost_calls_total[10m])) > 0
        labels:
          severity: warning
        annotations:
          summary: The registry's node {{ $labels.instance }} leaves calls out of its call log or its usage.
          description: The calls still go through. Its database is away, or too slow for so many.

      - alert: RegistryRequestsFailing
        expr: |
          sum by (instance) (rate(agent_registry_request_seconds_count{status=~"5..", route!~"/call/.*"}[5m]))
            / sum by (instance) (rate(agent_registry_request_seconds_count[5m])) > 0.05
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} answers {{ $value | humanizePercentage }} of its requests with a 5xx."
          description: Its log has each failure, under the request's id.
