"""An agent on a2a-sdk 0.2."""

from a2a.server.agent_execution import AgentExecutor
from a2a.server.apps import A2AStarletteApplication
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.tasks import InMemoryTaskStore
from a2a.types import AgentCapabilities, AgentCard, AgentSkill
from a2a.utils import new_agent_text_message
from common import Agent


class Executor(AgentExecutor):
    def __init__(self, agent):
        self.agent = agent

    async def execute(self, context, event_queue):
        await event_queue.enqueue_event(new_agent_text_message(await self.agent.answer(context.get_user_input())))

    async def cancel(self, context, event_queue):
        raise NotImplementedError


def main():
    agent = Agent("JSONRPC")
    card = AgentCard(url=agent.address("JSONRPC"), capabilities=AgentCapabilities(), **agent.card_fields(AgentSkill))
    agent.serve(A2AStarletteApplication(card, DefaultRequestHandler(Executor(agent), InMemoryTaskStore())).build())


if __name__ == "__main__":
    main()
