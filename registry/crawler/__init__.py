"""Fetches cards and probes endpoints."""
