"""A period's traffic and the causes of its failed calls, which the skill page and the agent page both show."""

from typing import Any, NamedTuple

from registry.protocol.calls import FAILURES, LoggedCall
from registry.web.console.diagnosis import Cause, FailureRun, causes, failure_run
from registry.web.console.periods import Period
from registry.web.console.request import ConsoleRequest
from registry.web.console.traffic import Traffic

COUNTED_SOURCES = ("gateway", "client")  # samples are logged, but not counted as usage
_MOST_READ = 30  # the latest failures are enough to show their usual causes


class Activity(NamedTuple):
    traffic: Traffic
    run: FailureRun | None
    causes: list[Cause]


async def of_skill(request: ConsoleRequest, namespace: str, skill: str, ids: list[str], period: Period) -> Activity:
    usage = await request.operations.usage.of_skill(request.user, namespace, skill, ids, period.since, period.until)
    traffic, failed = Traffic(usage, period), []
    if traffic.whole.series.totals.failures:
        failed = await _latest_calls(request, traffic.counted, skill=skill, namespaces=[namespace], outcomes=FAILURES)
    return Activity(traffic, failure_run(traffic, failed), causes(failed))


async def of_agent(request: ConsoleRequest, agent_id: str, period: Period) -> Activity:
    usage = await request.operations.usage.of_agent(request.user, agent_id, period.since, period.until)
    traffic, calls = Traffic(usage, period), []
    if traffic.whole.series.totals.failed_attempts:
        calls = await _latest_calls(request, traffic.counted, agent_id=agent_id, attempt="failed")
    return Activity(traffic, failure_run(traffic, calls), causes(calls, agent_id))


async def _latest_calls(request: ConsoleRequest, period: Period, **filters: Any) -> list[LoggedCall]:
    filters |= {"sources": COUNTED_SOURCES, "since": period.since, "until": period.until}
    return (await request.operations.calls.page(request.user, limit=_MOST_READ, **filters)).items
