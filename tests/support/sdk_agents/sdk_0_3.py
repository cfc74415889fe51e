"""An agent on a2a-sdk 0.3."""

from a2a.grpc.a2a_pb2_grpc import add_A2AServiceServicer_to_server
from a2a.server.apps import A2ARESTFastAPIApplication, A2AStarletteApplication
from a2a.server.request_handlers import DefaultRequestHandler, GrpcHandler
from a2a.server.tasks import InMemoryTaskStore
from a2a.types import AgentCapabilities, AgentCard, AgentInterface, AgentSkill
from common import Agent
from sdk_0_2 import Executor


def main():
    agent = Agent("JSONRPC", "HTTP+JSON", "GRPC")
    preferred, *others = [AgentInterface(url=agent.address(binding), transport=binding) for binding in agent.bindings]
    card = AgentCard(
        url=preferred.url,
        preferred_transport=preferred.transport,
        additional_interfaces=others,
        capabilities=AgentCapabilities(),
        **agent.card_fields(AgentSkill),
    )
    handler = DefaultRequestHandler(Executor(agent), InMemoryTaskStore())
    app = A2AStarletteApplication(card, handler).build()
    if "JSONRPC" not in agent.bindings:
        app.router.routes = [route for route in app.routes if route.path != "/"]
    if "HTTP+JSON" in agent.bindings:
        app.mount("/rest", A2ARESTFastAPIApplication(card, handler).build())
    agent.serve(app, lambda server: add_A2AServiceServicer_to_server(GrpcHandler(card, handler), server))


if __name__ == "__main__":
    main()
