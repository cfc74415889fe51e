"""What a client tells the registry of its calls, and what other callers gain from it."""

from contextlib import suppress

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.trace import format_trace_id

from registry import DiscoveryClient
from registry.client import reports
from registry.protocol.errors import NoLiveAgent, TaskFailed
from tests.support.processes import wait_until


@pytest.fixture
def pair(new_agent):
    return new_agent(name="Broken"), new_agent(name="Sound")


def totals(api, skill):
    rows = api.usage(skill=skill).items
    return [sum(getattr(row, name) for row in rows) for name in ("resolves", "calls", "failures")]


def failures(discovery, skill, text, calls, **options):
    succeeded = 0
    for _ in range(calls):
        with suppress(TaskFailed):
            succeeded += bool(discovery.call(skill, text, **options).text)
    return calls - succeeded


def test_closing_reports_calls_and_cached_resolves_in_one_request(discovery, api, relay, skill, new_agent, monkeypatch):
    monkeypatch.setattr(reports, "REPORT_SECONDS", 600)
    new_agent()
    for _ in range(100):
        discovery.resolve(skill)
    assert (failures(discovery, skill, "hello", 2), failures(discovery, skill, "fail", 1)) == (0, 1)

    discovery.close()

    resolves, *calls = totals(api, skill)
    assert resolves >= 103 > relay.count("GET /v1/resolve")  # the cache's own refreshes count too
    assert calls == [3, 1]
    assert relay.count("POST /v1/usage") == 1


def test_a_client_with_nothing_to_report_sends_nothing(discovery, relay, skill, new_agent):
    new_agent()
    discovery.resolve(skill)

    discovery.close()

    assert relay.count("POST") == 0


def test_a_replica_that_fails_every_task_is_degraded_for_every_caller(server, api, skill, pair, monkeypatch):
    monkeypatch.setattr(reports, "REPORT_SECONDS", 0.05)
    broken, sound = pair
    broken.fails = True
    with DiscoveryClient(server.url, server.token) as discovery:
        assert 3 <= failures(discovery, skill, "hello", 50) <= 10
        wait_until(lambda: discovery.call(skill, "hello", idempotent=True) and api.agent(broken.id).degraded)

    with DiscoveryClient(server.url, server.token) as newcomer:
        assert failures(newcomer, skill, "hello", 10) == 0
    assert [match.agent_id for match in api.resolve(skill).matches] == [sound.id, broken.id]


def test_a_report_that_cannot_be_sent_fails_no_call_and_no_close(discovery, relay, skill, new_agent, monkeypatch):
    monkeypatch.setattr(reports, "REPORT_SECONDS", 0)
    new_agent()
    discovery.call(skill, "hello")
    relay.cut()

    assert failures(discovery, skill, "hello", 3) == 0
    discovery.close()


def test_a_failed_call_is_logged_under_its_errors_request_id_with_no_text(discovery, api, skill, new_agent):
    agent, tracer = new_agent(), TracerProvider().get_tracer("shop")
    with tracer.start_as_current_span("checkout") as span, pytest.raises(TaskFailed) as failure:
        discovery.call(skill, "fail")
    trace_id, request_id = format_trace_id(span.get_span_context().trace_id), failure.value.request_id
    discovery.call(skill, "hello")
    with pytest.raises(NoLiveAgent) as refusal:
        discovery.call(skill, "hello", label={"zone": "moon"})

    discovery.close()

    starved, failed = api.calls(skill=skill).items
    assert (starved.request_id, starved.outcome, starved.attempts) == (refusal.value.request_id, "not_delivered", [])
    assert (failed.request_id, failed.trace_id, failed.task_id) == (request_id, trace_id, failure.value.task_id)
    assert (failed.source, failed.error, failed.reason) == ("client", "task_failed", None)
    assert [(tried.agent_id, tried.outcome) for tried in failed.attempts] == [(agent.id, "failed")]
    [sent] = [headers for headers in agent.headers if headers.get("x-request-id") == request_id][:1]
    assert trace_id in sent["traceparent"]
    assert totals(api, skill)[1:] == [3, 2]
