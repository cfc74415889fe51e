"""Keeps the registry in step with agents that are declared elsewhere: in a file, or in Kubernetes."""
