"""An agent on a2a-sdk 1.x."""

from a2a.compat.v0_3 import a2a_v0_3_pb2_grpc
from a2a.compat.v0_3.grpc_handler import CompatGrpcHandler
from a2a.helpers import new_task_from_user_message, new_text_message
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler, GrpcHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes, create_rest_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, AgentInterface, AgentSkill, a2a_pb2_grpc
from common import Agent
from starlette.applications import Starlette


class Executor(AgentExecutor):
    def __init__(self, agent):
        self.agent = agent

    async def execute(self, context, event_queue):
        if self.agent.tasks:
            await event_queue.enqueue_event(new_task_from_user_message(context.message))
        answer = new_text_message(await self.agent.answer(context.get_user_input()))
        if self.agent.tasks:
            await TaskUpdater(event_queue, context.task_id, context.context_id).complete(answer)
        else:
            await event_queue.enqueue_event(answer)

    async def cancel(self, context, event_queue):
        raise NotImplementedError


def main():
    agent = Agent("JSONRPC", "HTTP+JSON", "GRPC")
    card = AgentCard(
        supported_interfaces=[
            AgentInterface(url=agent.address(binding), protocol_binding=binding, protocol_version=version)
            for version in (["1.0", "0.3"] if agent.compat else ["1.0"])
            for binding in agent.bindings
        ],
        capabilities=AgentCapabilities(streaming=agent.tasks == "streamed" or None),
        **agent.card_fields(AgentSkill),
    )
    handler = DefaultRequestHandler(Executor(agent), InMemoryTaskStore(), card)
    routes = create_agent_card_routes(card)
    if "JSONRPC" in agent.bindings:
        routes += create_jsonrpc_routes(handler, "/", enable_v0_3_compat=agent.compat)
    if "HTTP+JSON" in agent.bindings:
        routes += create_rest_routes(handler, path_prefix="/rest", enable_v0_3_compat=agent.compat)

    def add_grpc_services(server):
        a2a_pb2_grpc.add_A2AServiceServicer_to_server(GrpcHandler(handler), server)
        if agent.compat:
            a2a_v0_3_pb2_grpc.add_A2AServiceServicer_to_server(CompatGrpcHandler(handler), server)

    agent.serve(Starlette(routes=routes), add_grpc_services)


if __name__ == "__main__":
    main()
