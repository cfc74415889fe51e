"""Hello World on the official A2A 1.0 SDK. One line, the lifespan, puts it in the registry."""

import sys

import uvicorn
from a2a.helpers import new_text_message
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore
from a2a.types import AgentCapabilities, AgentCard, AgentInterface, AgentSkill
from a2a.utils.errors import TaskNotCancelableError
from starlette.applications import Starlette

from registry import DiscoveryClient

PORT = int(sys.argv[1]) if sys.argv[1:] else 9001
URL = f"http://127.0.0.1:{PORT}"

card = AgentCard(
    name="Hello World Agent",
    description="Greets whoever calls.",
    version="1.0.0",
    supported_interfaces=[AgentInterface(url=URL, protocol_binding="JSONRPC", protocol_version="1.0")],
    capabilities=AgentCapabilities(streaming=False),
    default_input_modes=["text/plain"],
    default_output_modes=["text/plain"],
    skills=[AgentSkill(id="greet", name="Greet", description="Says hello to a name.", tags=["greeting"])],
)


class Greeter(AgentExecutor):
    async def execute(self, context, event_queue):
        await event_queue.enqueue_event(new_text_message(f"Hello, {context.get_user_input() or 'World'}!"))

    async def cancel(self, context, event_queue):
        raise TaskNotCancelableError


handler = DefaultRequestHandler(Greeter(), InMemoryTaskStore(), card)
app = Starlette(
    routes=[*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/")],
    lifespan=DiscoveryClient().lifespan(URL),
)

if __name__ == "__main__":
    uvicorn.run(app, port=PORT, log_level="warning")
