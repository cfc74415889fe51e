"""Starts the agent, and calls it by its skill."""

import sys
from pathlib import Path

from examples.stage import free_port, stage
from registry import DiscoveryClient

with stage() as start, DiscoveryClient() as discovery:
    start(sys.executable, Path(__file__).with_name("agent.py"), free_port())

    print("Found:", discovery.resolve("greet", wait=60).name)
    print("Reply:", discovery.call("greet", "World").text)
