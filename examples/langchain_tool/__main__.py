"""Starts an agent, and makes the tool calls that a model would."""

import sys
from importlib.util import find_spec

from examples.stage import free_port, stage
from registry import DiscoveryClient

if not find_spec("langchain_core"):
    sys.exit("This example needs LangChain: pip install langchain-core")

from examples.langchain_tool.tool import delegation_tool

with stage() as start, DiscoveryClient() as discovery:
    start(sys.executable, "-m", "examples.hello_a2a.agent", free_port())
    discovery.resolve("greet", wait=60)

    delegate = delegation_tool(discovery)
    for need in ("say hello to a name", "launch a rocket"):
        call = {"type": "tool_call", "id": "1", "name": delegate.name, "args": {"need": need, "message": "LangChain"}}
        result = delegate.invoke(call)
        print(f"{need}: {result.status}: {result.content.split('.')[0]}")
