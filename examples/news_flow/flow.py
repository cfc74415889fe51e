"""Fills python-a2a's AgentNetwork from the registry, and chains the agents with its Flow."""

import asyncio
import logging
import os
import sys
import time

from python_a2a import AgentCard, AgentNetwork, Flow
from python_a2a.discovery import DiscoveryClient

SKILLS = ("fetch_news", "clean_text", "summarize")

logging.disable(logging.WARNING)  # python-a2a logs the registry's URL, token and all
discovery = DiscoveryClient(AgentCard(name="news_flow", description="Only looks agents up.", url=""))
discovery.add_registry(os.environ["REGISTRY_URL"])

network, deadline = AgentNetwork(), time.monotonic() + 120
while missing := [name for name in SKILLS if not network.has_agent(name)]:
    if time.monotonic() > deadline:
        sys.exit(f"The registry has no live agent for {', '.join(missing)}.")
    time.sleep(0.2)
    for card in discovery.discover():
        for skill in card.skills:
            if skill.name in missing:
                network.add(skill.name, card.url)

flow = (
    Flow(agent_network=network)
    .ask("fetch_news", "Today's news, please.")
    .ask("clean_text", "{latest_result}")
    .ask("summarize", "{latest_result}")
)
print(asyncio.run(flow.run()))
