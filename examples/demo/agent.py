"""A translator on the official a2a-sdk, which registers itself for as long as it runs."""

import argparse
import signal

import uvicorn
from a2a.helpers import new_text_message
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore
from a2a.types import AgentCapabilities, AgentCard, AgentInterface, AgentSkill
from a2a.utils.errors import UnsupportedOperationError
from starlette.applications import Starlette

from registry import DiscoveryClient

PHRASEBOOK = {"hello": "你好", "good morning": "早上好", "thank you": "谢谢", "goodbye": "再见"}
# The registry sends this every five seconds, and hands the agent out only while it answers rightly.
SAMPLES = [{"send": "Good morning", "expect": {"contains": "早上好"}, "every_seconds": 5}]


class Translator(AgentExecutor):
    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        phrase = context.get_user_input().strip(" .!").lower()
        answer = PHRASEBOOK.get(phrase, f"My phrasebook has only: {', '.join(PHRASEBOOK)}.")
        await event_queue.enqueue_event(new_text_message(answer))

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        raise UnsupportedOperationError


def create_app(name: str, url: str) -> Starlette:
    skill = AgentSkill(
        id="translate_en2zh",
        name="English to Chinese",
        description="Translates English into Chinese.",
        tags=["translation"],
        examples=list(PHRASEBOOK),
    )
    card = AgentCard(
        name=name,
        description="Translates everyday phrases.",
        version="1.0.0",
        supported_interfaces=[AgentInterface(url=url, protocol_binding="JSONRPC", protocol_version="1.0")],
        capabilities=AgentCapabilities(),
        default_input_modes=["text/plain"],
        default_output_modes=["text/plain"],
        skills=[skill],
    )
    handler = DefaultRequestHandler(Translator(), InMemoryTaskStore(), card)
    return Starlette(routes=[*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/")])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--name", default="Translator")
    parser.add_argument("--host", default="127.0.0.1", help="address to listen on")
    parser.add_argument("--port", type=int, default=9001)
    parser.add_argument("--url", help="where the registry and callers reach this agent (default: 127.0.0.1:PORT)")
    parser.add_argument("--fragile", action="store_true", help="answer nonsense after SIGUSR1, for the demo")
    options = parser.parse_args()
    url = options.url or f"http://127.0.0.1:{options.port}"

    if options.fragile:
        signal.signal(signal.SIGUSR1, lambda *_: PHRASEBOOK.update(dict.fromkeys(PHRASEBOOK, "Lorem ipsum")))

    # The client reads AGENT_REGISTRY_URL and AGENT_REGISTRY_TOKEN, or finds the registry on this machine.
    with DiscoveryClient() as discovery, discovery.register(url, samples=SAMPLES):
        uvicorn.run(create_app(options.name, url), host=options.host, port=options.port, log_level="warning")


if __name__ == "__main__":
    main()
