apiVersion: v2
name: agent-registry
description: The discovery service for A2A agents, and the command that registers a cluster's agents with it.
version: 0.3.0
appVersion: 0.3.0
kubeVersion: ">=1.30.0-0"  # for `sleep` as a preStop hook
