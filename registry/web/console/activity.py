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
    traffic = Traffic(usage, period)
    if not (run := failure_run(traffic)):
        return Activity(traffic, None, [])
    failed = await _latest_calls(request, traffic.counted, skill=skill, namespaces=[namespace], outcomes=FAILURES)
    return Activity(traffic, run, causes(failed))


async def of_agent(request: ConsoleRequest, agent_id: str, period: Period) -> Activity:
    usage = await request.operations.usage.of_agent(request.user, agent_id, period.since, period.until)
    traffic, calls = Traffic(usage, period), []
    totals = traffic.whole.series.totals
    if totals.failures:
        calls = await _latest_calls(request, traffic.counted, agent_id=agent_id, outcomes=FAILURES)
    elif totals.failed_attempts:  # another replica then answered, and no filter selects only such calls
        calls = await _latest_calls(request, traffic.counted, agent_id=agent_id)
    return Activity(traffic, failure_run(traffic), causes(calls, agent_id))


async def _latest_calls(request: ConsoleRequest, period: Period, **filters: Any) -> list[LoggedCall]:
    filters |= {"sources": COUNTED_SOURCES, "since": period.since, "until": period.until}
    return (await request.operations.calls.page(request.user, limit=_MOST_READ, **filters)).items
