"""An agent on Microsoft's Agent Framework."""

from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore
from a2a.types import AgentCapabilities, AgentCard, AgentInterface, AgentSkill
from agent_framework import Agent, BaseChatClient, ChatResponse, Message
from agent_framework.a2a import A2AExecutor
from canned import DESCRIPTION, URL, words
from starlette.applications import Starlette


class Canned(BaseChatClient):
    async def _inner_get_response(self, *, messages, **kwargs):
        return ChatResponse(messages=[Message(role="assistant", contents=["".join(words(messages[-1].text))])])


card = AgentCard(
    name="echo",
    description=DESCRIPTION,
    version="1.0.0",
    default_input_modes=["text"],
    default_output_modes=["text"],
    capabilities=AgentCapabilities(streaming=True),
    supported_interfaces=[AgentInterface(url=f"{URL}/", protocol_binding="JSONRPC")],
    skills=[AgentSkill(id="echo", name="echo", description=DESCRIPTION, tags=["echo"])],
)
handler = DefaultRequestHandler(A2AExecutor(Agent(Canned(), name="echo")), InMemoryTaskStore(), card)
app = Starlette(routes=[*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/")])
