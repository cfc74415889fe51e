"""Prometheus metrics. Requests are timed as they happen, and everything else is read at scrape time."""

import asyncio
import os
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from itertools import accumulate
from pathlib import Path
from typing import get_args

from msgspec import msgpack
from prometheus_client import CollectorRegistry, Gauge, Metric, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Sample

from registry import __version__
from registry.build import commit
from registry.domain.permissions import Caller
from registry.fairness import OwnerSemaphore
from registry.operations import Operations
from registry.operations.gateway.capacity import Capacity
from registry.operations.gateway.waits import SkillWaits
from registry.operations.usage import SkillMetrics
from registry.protocol.errors import RegistryUnavailable
from registry.protocol.schemas import Condition, skill_key
from registry.protocol.usage import LATENCY_BUCKETS
from registry.web.siblings import Siblings

_BUCKETS = (0.0001, 0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 15.0)
_SKILL_LABELS = ("namespace", "skill")
# Any reader can report any counts. Trusted ones are the registry's own, an admin's, or those of the agent's owner.
_USAGE_LABELS = (*_SKILL_LABELS, "trusted", "version")
_SKILL_COUNTERS = {
    "resolves": "Resolves of a skill, those from clients' caches included.",
    "calls": "Calls to the gateway, and those that a client reported, however many replicas each tried.",
    "failures": "Those calls that failed, or were not delivered.",
    "not_delivered": "Those failures in which no agent started work.",
    "rejected": "Calls whose message was at fault.",
    "abandoned": "Calls whose caller left, or ran out of time.",
    "attempts": "Tries at the skill's replicas.",
    "failed_attempts": "Those tries that failed or were refused, even if another replica then took the call.",
}

# A metric as one worker sends it to another: its name, help and type, and each sample's name, labels and value.
_Packed = tuple[str, str, str, list[tuple[str, dict[str, str], float]]]


class Timings:
    """A single-threaded histogram. The one in prometheus_client takes locks, which is too slow for a resolve."""

    def __init__(self) -> None:
        self.counts, self.total = [0] * (len(_BUCKETS) + 1), 0.0

    def observe(self, seconds: float) -> None:
        self.counts[bisect_left(_BUCKETS, seconds)] += 1
        self.total += seconds


class Metrics:
    """A scrape reaches any one worker, which asks the others for their counters over sockets in `workers_folder`."""

    def __init__(
        self, operations: Operations, dropped_checks: Callable[[], int], workers_folder: Path | None = None
    ) -> None:
        self._operations, self._dropped_checks = operations, dropped_checks
        self._siblings = Siblings(workers_folder) if workers_folder else None
        self._scrapes = OwnerSemaphore(1, 20, "scrapes")
        self._build = {"version": __version__, "commit": commit()}
        self._process = ProcessCollector(registry=None)
        self.requests: defaultdict[tuple[str, str, int], Timings] = defaultdict(Timings)  # by method, route and status

    def shared_with_workers(self) -> AbstractAsyncContextManager[None]:
        return self._siblings.answering(self._answer_sibling) if self._siblings else nullcontext()

    async def render(self, caller: Caller) -> bytes:
        async with self._scrapes.slot(caller.owner):  # a scrape takes a thread and a connection to the database
            return await self._render(caller)

    async def _render(self, caller: Caller) -> bytes:
        operations, health = self._operations, self._operations.health
        scrape = CollectorRegistry()

        def gauge(name: str, help: str, *labels: str) -> Gauge:
            return Gauge(f"agent_registry_{name}", help, labels, registry=scrape)

        agents = gauge("agents", "Agents that the token can read. Each counts under its condition.", "status")
        for condition in get_args(Condition):
            agents.labels(condition)
        for partition, count in operations.browsing.counts(caller).items():
            if partition.kind == "agent":
                agents.labels(partition.condition).inc(count)
        gauge("build_info", "Always 1. Its labels name the build.", *self._build).labels(**self._build).set(1)
        gauge("stale", "1 while replies are marked stale.").set(health.stale)
        if caller.role == "admin":
            gauge("stale_agents", "Agents that the crawler cannot vouch for.").set(health.stale_agents)
        gauge("follower_lag_seconds", "Time since the directory was last known to be current.").set(
            health.follower_lag()
        )
        with suppress(RegistryUnavailable):
            crawl_lag = await health.crawl_lag()
            gauge("crawl_lag_seconds", "How overdue the most overdue background check is.").set(crawl_lag)
            webhooks = gauge("webhooks", "Webhooks in each state, if the token reads every namespace.", "state")
            states, dropped_events = await operations.webhooks.totals(caller)
            for state, count in states.items():
                webhooks.labels(state).set(count)
            gauge("webhook_dropped_events", "Events that those webhooks have given up.").set(dropped_events)
        skills = list(operations.usage.metrics(caller))
        replicas = gauge("skill_live_replicas", "Agents that may be handed out for a skill.", *_SKILL_LABELS)
        for skill in skills:
            if skill.live_replicas is not None:
                replicas.labels(skill.namespace, skill.skill).set(skill.live_replicas)
        slots = gauge("skill_slots", "The sum of max_tasks over a skill's live replicas.", *_SKILL_LABELS)
        in_use = gauge("skill_slots_in_use", "Those slots that tasks hold, on all nodes.", *_SKILL_LABELS)
        with suppress(RegistryUnavailable):
            counts = await operations.gateway.capacity.slots_by_skill(caller)
            for skill in skills:
                if usage := counts.get((skill.namespace, skill_key(skill.skill))):
                    slots.labels(skill.namespace, skill.skill).set(usage[0])
                    in_use.labels(skill.namespace, skill.skill).set(usage[1])
        metrics = {metric.name: metric for metric in (*scrape.collect(), *self._counters(skills))}
        answers = await self._siblings.ask(msgpack.encode(caller)) if self._siblings else []
        # Use a thread: with thousands of skills, formatting would block every request for a tenth of a second.
        return await asyncio.to_thread(lambda: generate_latest(_Collected(_merged(metrics, answers))))

    def _answer_sibling(self, question: bytes) -> bytes:
        metrics = self._counters(list(self._operations.usage.metrics(msgpack.decode(question, type=Caller))))
        return msgpack.encode(
            [(m.name, m.documentation, m.type, [sample[:3] for sample in m.samples]) for m in metrics]
        )

    def _counters(self, skills: list[SkillMetrics]) -> Iterator[Metric]:
        """Yield this process's counters. Each worker has its own series, so its restart resets no other worker's."""
        worker = {"worker": str(os.getpid())} if self._siblings else {}
        lost = CounterMetricFamily(
            "agent_registry_lost_calls", "Calls that found no room to wait for the database.", labels=["from"]
        )
        lost.add_metric(["call_log"], self._operations.calls.log.lost)
        lost.add_metric(["usage"], self._operations.usage.meter.lost_calls)
        dropped = CounterMetricFamily(
            "agent_registry_dropped", "Work that was given up, as its owner was past a bound.", labels=["what"]
        )
        for what, count in self._dropped().items():
            dropped.add_metric([what], count)
        requests = HistogramMetricFamily(
            "agent_registry_request_seconds", "Time to answer a request.", labels=["method", "route", "status"]
        )
        for (method, route, status), timings in self.requests.items():
            requests.add_metric([method, route, str(status)], _cumulative(_BUCKETS, timings.counts), timings.total)
        by_skill = *_usage_by_skill(skills), *_waits_by_skill(skills, self._operations.gateway.capacity)
        for metric in (requests, lost, dropped, *by_skill, *self._process.collect()):
            metric.samples = [sample._replace(labels=sample.labels | worker) for sample in metric.samples]
            yield metric

    def _dropped(self) -> dict[str, int]:
        operations = self._operations
        return {
            "check": self._dropped_checks(),
            "watch_stream": operations.watching.cut_off,
            "resolve_count": operations.usage.meter.lost_resolves,
            "evidence": operations.usage.degrading.dropped_evidence,
            "task_outcome": operations.calls.log.running_tasks.dropped,
            "hold": operations.upkeep.dropped_holds,
        }


class _Collected:
    """Metrics, in the form that `generate_latest` takes."""

    def __init__(self, metrics: Iterable[Metric]) -> None:
        self._metrics = metrics

    def collect(self) -> Iterable[Metric]:
        return self._metrics


def _merged(metrics: dict[str, Metric], answers: Iterable[bytes]) -> Iterable[Metric]:
    for answer in answers:
        for name, help, kind, samples in msgpack.decode(answer, type=list[_Packed]):
            metrics.setdefault(name, Metric(name, help, kind)).samples += [Sample(*sample) for sample in samples]
    return metrics.values()


def _usage_by_skill(skills: list[SkillMetrics]) -> Iterator[Metric]:
    used = [
        ([skill.namespace, skill.skill, str(trusted).lower(), version], counters)
        for skill in skills
        for (trusted, version), counters in skill.counters.items()
    ]
    for name, help in _SKILL_COUNTERS.items():
        family = CounterMetricFamily(f"agent_registry_skill_{name}", help, labels=_USAGE_LABELS)
        for labels, counters in used:
            family.add_metric(labels, getattr(counters, name))
        yield family
    times = HistogramMetricFamily("agent_registry_skill_call_seconds", "Time that a call took.", labels=_USAGE_LABELS)
    for labels, counters in used:
        if counters.calls:
            times.add_metric(labels, _cumulative(LATENCY_BUCKETS, counters.buckets), counters.bucketed_seconds)
    yield times


def _waits_by_skill(skills: list[SkillMetrics], capacity: Capacity) -> list[Metric]:
    """Return the queue metrics. A skill with a limit has them from the start, so an autoscaler reads 0, not a gap."""
    name = "agent_registry_skill"
    waiting = GaugeMetricFamily(f"{name}_waiting_calls", "Calls that wait for a slot now.", labels=_SKILL_LABELS)
    times = HistogramMetricFamily(f"{name}_wait_seconds", "Time spent waiting for a slot.", labels=_SKILL_LABELS)
    for skill in skills:
        key, labels = (skill.namespace, skill_key(skill.skill)), [skill.namespace, skill.skill]
        if key in capacity.waits.by_skill or key in capacity.limits.max_tasks:
            waits = capacity.waits.by_skill.get(key, SkillWaits())
            waiting.add_metric(labels, waits.waiting)
            times.add_metric(labels, _cumulative(LATENCY_BUCKETS, waits.buckets), waits.seconds)
    return [waiting, times]


def _cumulative(bounds: Iterable[float], counts: Iterable[int]) -> list[tuple[str, int]]:
    return list(zip([*map(str, bounds), "+Inf"], accumulate(counts), strict=True))
