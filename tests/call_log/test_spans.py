"""Spans, as the official SDK exports them. tests/frameworks has a whole trace in Jaeger."""

import grpc
import pytest
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2, trace_service_pb2_grpc

from registry.protocol.errors import ConfigurationError
from tests.call_log.parts import calls, log_call, replica
from tests.support.harness import eventually


class Collector(trace_service_pb2_grpc.TraceServiceServicer):
    def __init__(self):
        self.exports = []

    async def Export(self, request, context):
        self.exports += request.resource_spans
        return trace_service_pb2.ExportTraceServiceResponse()


def attributes(part):
    return {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in part.attributes}


async def test_a_call_with_no_trace_starts_one_and_no_span_holds_a_reason(start_registry, cleanup, monkeypatch):
    collector, server = Collector(), grpc.aio.server()
    trace_service_pb2_grpc.add_TraceServiceServicer_to_server(collector, server)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")
    monkeypatch.setenv("OTEL_SERVICE_NAME", "front-door")
    monkeypatch.setenv("OTEL_BSP_SCHEDULE_DELAY", "10")
    await server.start()
    cleanup.push_async_callback(server.stop, None)
    registry = await start_registry()

    log_call(registry, "shop", (replica("a"), "failed", "It said: a private matter"), task_id="t1")

    def spans():
        return [span for export in collector.exports for scope in export.scope_spans for span in scope.spans]

    [call] = await calls(registry)
    attempt, whole = await eventually(lambda: len(spans()) == 2 and spans())
    assert attributes(collector.exports[0].resource)["service.name"] == "front-door"
    assert (whole.trace_id.hex(), attempt.parent_span_id) == (call["trace_id"], whole.span_id)
    assert {"a2a.task.id": "t1", "agent_registry.call.id": call["id"]}.items() <= attributes(whole).items()
    assert {"error.type": "TASK_FAILED", "server.port": 1}.items() <= attributes(attempt).items()
    assert "private" not in str(collector.exports)


async def test_spans_can_be_switched_off_and_a_wrong_protocol_stops_the_start(start_registry, stubs, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", stubs.url)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "pigeon")
    with pytest.raises(ConfigurationError, match="http/protobuf or grpc"):
        await start_registry()

    monkeypatch.setenv("OTEL_SDK_DISABLED", "true")
    registry = await start_registry()
    log_call(registry, "shop")
    assert (await calls(registry))[0]["trace_id"] is None
