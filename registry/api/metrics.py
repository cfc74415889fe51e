"""Prometheus metrics. Requests are timed as they pass; all else is read when it is scraped."""

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import get_args

from prometheus_client import CollectorRegistry, Gauge, Histogram, Metric, ProcessCollector, generate_latest

from registry.callers import Caller
from registry.errors import RegistryUnavailable
from registry.operations import Operations
from registry.schemas import Status
from registry.store.schedule import oldest_due

_BUCKETS = (0.0001, 0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 15)


class Metrics:
    def __init__(self, operations: Operations) -> None:
        self._operations = operations
        self._registry = CollectorRegistry()
        ProcessCollector(registry=self._registry)
        self.requests = Histogram(
            "agent_registry_request_seconds",
            "Time to answer a request.",
            ["method", "route", "status"],
            buckets=_BUCKETS,
            registry=self._registry,
        )

    async def render(self, caller: Caller) -> bytes:
        operations, now = self._operations, self._operations.clock()
        scrape = CollectorRegistry()

        def gauge(name: str, help: str, *labels: str) -> Gauge:
            return Gauge(f"agent_registry_{name}", help, labels, registry=scrape)

        agents, counts = (
            gauge("agents", "Agents that the token can read.", "status"),
            operations.directory.counts(caller),
        )
        for status in get_args(Status):
            agents.labels(status).set(counts[status])
        gauge("stale", "1 while replies are marked stale.").set(operations.catalog.stale)
        follower_lag = max(0.0, now - operations.follower.synced_at)
        gauge("follower_lag_seconds", "Time since the catalog was last known to be current.").set(follower_lag)
        with suppress(RegistryUnavailable):
            crawl_lag = max(0.0, now - (await oldest_due(operations.database) or now))
            gauge("crawl_lag_seconds", "How overdue the most overdue background check is.").set(crawl_lag)
        return generate_latest(scrape) + generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        """This process's own counters. A scrape reaches any one worker, so each has series of its own."""
        worker = {"worker": str(os.getpid())} if self._operations.settings.workers > 1 else {}
        for metric in self._registry.collect():
            samples = (sample for sample in metric.samples if not sample.name.endswith("_created"))
            metric.samples = [sample._replace(labels=sample.labels | worker) for sample in samples]
            yield metric
