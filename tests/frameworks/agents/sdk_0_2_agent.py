"""An agent on a2a-sdk 0.2.10."""

from a2a.server.agent_execution import AgentExecutor
from a2a.server.apps import A2AStarletteApplication
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.tasks import InMemoryTaskStore
from a2a.types import AgentCapabilities, AgentCard, AgentSkill
from a2a.utils import new_agent_text_message
from canned import DESCRIPTION, URL, words


class Executor(AgentExecutor):
    cancel = None

    async def execute(self, context, event_queue):
        await event_queue.enqueue_event(new_agent_text_message("".join(words(context.get_user_input()))))


card = AgentCard(
    name="echo",
    description=DESCRIPTION,
    url=f"{URL}/",
    version="1.0.0",
    defaultInputModes=["text"],
    defaultOutputModes=["text"],
    capabilities=AgentCapabilities(streaming=True),
    skills=[AgentSkill(id="echo", name="echo", description=DESCRIPTION, tags=["echo"])],
)
app = A2AStarletteApplication(card, DefaultRequestHandler(Executor(), InMemoryTaskStore())).build()
