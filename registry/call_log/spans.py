"""OpenTelemetry spans for calls and their attempts, named as the A2A semantic conventions say.

Only a process that exports spans imports this module, and with it the SDK.
"""

import asyncio
import os
import threading
from collections.abc import Mapping
from importlib.metadata import entry_points
from typing import Any
from urllib.parse import urlsplit

from opentelemetry.sdk.resources import SERVICE_NAME, SERVICE_VERSION, OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter
from opentelemetry.trace import Span, SpanKind, StatusCode, Tracer, format_trace_id, set_span_in_context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from registry import __version__
from registry.protocol.calls import LoggedAttempt, LoggedCall, Result
from registry.protocol.errors import ConfigurationError
from registry.protocol.schemas import Match

_OTLP_EXPORTERS = {"http/protobuf": "otlp_proto_http", "grpc": "otlp_proto_grpc"}
_CLOSING_SECONDS = 1.5

_propagator = TraceContextTextMapPropagator()


class Tracing:
    """The SDK reads the standard variables for the endpoint, its headers, the sampler and the resource."""

    def __init__(self) -> None:
        ours = Resource.create({SERVICE_NAME: "agent-registry", SERVICE_VERSION: __version__})
        # Not the global provider, or libraries in this process would export spans too, with messages in them.
        self._provider = TracerProvider(resource=ours.merge(OTELResourceDetector().detect()), shutdown_on_exit=False)
        for name in (os.environ.get("OTEL_TRACES_EXPORTER") or "otlp").split(","):
            self._provider.add_span_processor(BatchSpanProcessor(_exporter(name.strip().lower())))
        self._tracer = self._provider.get_tracer("agent-registry", __version__)

    def begin(self, call: LoggedCall, trace_headers: Mapping[str, str]) -> "CallSpans":
        return CallSpans(self._tracer, call, trace_headers)

    async def close(self) -> None:
        """Export the remaining spans. An unreachable collector delays shutdown only briefly."""
        stopping = threading.Thread(target=self._provider.shutdown, daemon=True)
        stopping.start()
        await asyncio.to_thread(stopping.join, _CLOSING_SECONDS)


class CallSpans:
    """A call's span, with a child span for each attempt. None holds a reason, which may quote the message."""

    def __init__(self, tracer: Tracer, call: LoggedCall, trace_headers: Mapping[str, str]) -> None:
        self._tracer, self._name = tracer, call.method or "POST"
        kind = SpanKind.SERVER if call.source == "gateway" else SpanKind.INTERNAL
        self._call = self._attempt = tracer.start_span(self._name, _propagator.extract(trace_headers), kind)
        self.trace_id = format_trace_id(self._call.get_span_context().trace_id)

    def begin_attempt(self, call: LoggedCall, match: Match) -> dict[str, str]:
        """Return the headers that make the agent's spans children of the attempt's."""
        endpoint, headers = match.endpoint, dict[str, str]()
        url = urlsplit(endpoint.url if "://" in endpoint.url else f"//{endpoint.url}")  # gRPC may have no scheme
        attributes = {
            "a2a.method.name": call.method,
            "a2a.protocol.version": endpoint.protocol_version,
            "a2a.tenant": endpoint.tenant,
            "gen_ai.agent.id": match.agent_id,
            "gen_ai.agent.name": match.name[:200],
            "gen_ai.agent.version": call.attempts[-1].version,
            "server.address": url.hostname,
            "server.port": url.port or {"http": 80, "https": 443}.get(url.scheme),
        }
        parent = set_span_in_context(self._call)
        self._attempt = self._tracer.start_span(self._name, parent, SpanKind.CLIENT, _known(attributes))
        _propagator.inject(headers, set_span_in_context(self._attempt))
        return headers

    def end_attempt(self, attempt: LoggedAttempt) -> None:
        _end(self._attempt, attempt)

    def end(self, call: LoggedCall) -> None:
        attributes = {
            "a2a.method.name": call.method,
            "a2a.task.id": call.task_id,
            "gen_ai.conversation.id": call.context_id,
            "agent_registry.call.id": call.id,
            "agent_registry.request.id": call.request_id,
            "agent_registry.caller": call.caller,
            "agent_registry.namespace": call.namespace,
            "agent_registry.skill": call.skill,
            "agent_registry.queued_seconds": call.queued_seconds,
        }
        self._call.set_attributes(_known(attributes))
        _end(self._call, call)


def _end(span: Span, part: Result) -> None:
    span.set_attribute("agent_registry.outcome", part.outcome)
    if part.outcome not in ("succeeded", "running"):
        span.set_attribute("error.type", (part.error or part.outcome).upper())
        span.set_status(StatusCode.ERROR)
    span.end()


def _known(attributes: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in attributes.items() if value}


def _exporter(name: str) -> SpanExporter:
    if name == "otlp":
        variables = ("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL")
        protocol = next(filter(None, map(os.environ.get, variables)), "http/protobuf").strip()
        if protocol not in _OTLP_EXPORTERS:
            raise ConfigurationError(f"OTEL_EXPORTER_OTLP_PROTOCOL must be http/protobuf or grpc, not {protocol!r}.")
        name = _OTLP_EXPORTERS[protocol]
    installed = entry_points(group="opentelemetry_traces_exporter")
    if name not in installed.names:
        raise ConfigurationError(f"OTEL_TRACES_EXPORTER names {name!r}, which is not installed. Use otlp or console.")
    exporter: SpanExporter = installed[name].load()()
    return exporter
