"""An agent on a2a-sdk with its own OpenTelemetry plugin. Run with `call URL`, it is a traced caller of that URL."""

import asyncio
import os
import sys

import httpx
import uvicorn
from a2a import plugins
from a2a.client import ClientConfig, create_client
from a2a.helpers import new_text_message
from a2a.plugins.otel import OpenTelemetryPlugin
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore
from a2a.types import AgentCapabilities, AgentCard, AgentInterface, AgentSkill, Role, SendMessageRequest
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from starlette.applications import Starlette


class Echo(AgentExecutor):
    async def execute(self, context, event_queue):
        await event_queue.enqueue_event(new_text_message(context.get_user_input()))

    async def cancel(self, context, event_queue):
        raise NotImplementedError


def serve(port):
    interface = AgentInterface(url=f"http://127.0.0.1:{port}/", protocol_binding="JSONRPC", protocol_version="1.0")
    card = AgentCard(
        name="Traced",
        description="Repeats text.",
        version="2.0.0",
        supported_interfaces=[interface],
        capabilities=AgentCapabilities(),
        default_input_modes=["text/plain"],
        default_output_modes=["text/plain"],
        skills=[AgentSkill(id="echo", name="Echo", description="Repeats text.", tags=["test"])],
    )
    handler = DefaultRequestHandler(Echo(), InMemoryTaskStore(), card)
    app = Starlette(routes=[*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/")])
    uvicorn.run(app, host="127.0.0.1", port=int(port), log_level="warning")


async def call(url):
    """Prints the trace's id."""
    headers = {"Authorization": f"Bearer {os.environ['AGENT_REGISTRY_TOKEN']}"}
    async with httpx.AsyncClient(headers=headers, timeout=60, trust_env=False) as http:
        client = await create_client(url, ClientConfig(httpx_client=http, streaming=False))
        with trace.get_tracer("shop").start_as_current_span("checkout") as span:
            request = SendMessageRequest(message=new_text_message("a private matter", role=Role.ROLE_USER))
            async for _ in client.send_message(request):
                print(trace.format_trace_id(span.get_span_context().trace_id))


if __name__ == "__main__":
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)
    plugins.set_global(plugins.sequential(OpenTelemetryPlugin()))
    role, argument = sys.argv[1:]
    serve(argument) if role == "serve" else asyncio.run(call(argument))
