"""`conversing.py FRAMEWORK URL COUNT` holds conversations through the gateway, in a framework's own environment.

Each line on standard input sends one turn in every conversation, and the answers are printed as a line of JSON.
"""

import asyncio
import json
import os
import sys

import httpx
from a2a.client import ClientConfig, ClientFactory


async def with_adk(http, url, number):
    """ADK sends the context id that the agent gave it in the first turn."""
    from google.adk.agents.remote_a2a_agent import RemoteA2aAgent
    from google.adk.runners import InMemoryRunner

    factory = ClientFactory(ClientConfig(httpx_client=http, streaming=False))
    agent = RemoteA2aAgent("chat", f"{url}.well-known/agent-card.json", httpx_client=http, a2a_client_factory=factory)
    runner = InMemoryRunner(agent)

    async def say(text):
        events = await runner.run_debug(text, session_id=f"chat-{number}", quiet=True)
        last = events[-1]
        return last.error_message or "".join(part.text for part in last.content.parts if not part.thought)

    return say


async def with_strands(http, url, number):
    """Strands' `A2AAgent` sends no context id, so its caller makes one up, on the a2a-sdk client that it builds."""
    from a2a.client import ClientCallInterceptor
    from strands.agent.a2a_agent import A2AAgent

    class InContext(ClientCallInterceptor):
        async def intercept(self, method, payload, http_options, card, context):
            payload["params"]["message"]["contextId"] = f"chat-{number}"
            return payload, http_options

    class Factory(ClientFactory):
        def create(self, card, *_, **__):
            return super().create(card, interceptors=[InContext()])

    agent = A2AAgent(url, client_config=ClientConfig(httpx_client=http))
    card = await agent.get_agent_card()
    agent = A2AAgent(url, a2a_client_factory=Factory(ClientConfig(httpx_client=http)))
    agent._agent_card = card

    async def say(text):
        return str(await agent.invoke_async(text)).strip()

    return say


async def main(framework, url, count):
    headers, limits = {"Authorization": f"Bearer {os.environ['TOKEN']}"}, httpx.Limits(max_keepalive_connections=0)
    async with httpx.AsyncClient(headers=headers, timeout=120, limits=limits, trust_env=False) as http:
        start = {"adk": with_adk, "strands": with_strands}[framework]
        conversations = [await start(http, url, number) for number in range(int(count))]
        while text := (await asyncio.to_thread(sys.stdin.readline)).strip():
            answers = await asyncio.gather(*(say(text) for say in conversations), return_exceptions=True)
            print(json.dumps([str(answer) for answer in answers]), flush=True)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
