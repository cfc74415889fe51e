"""A LangChain agent, with the tools of LangChain's MCP adapter. It prints the text of each result."""

import asyncio
import json
import os
import sys

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.utils.function_calling import convert_to_openai_function
from langchain_mcp_adapters.client import MultiServerMCPClient
from model import next_step


def results_in(messages):
    contents = [message.content for message in messages if isinstance(message, ToolMessage)]
    return [[block["text"] for block in content if block["type"] == "text"] for content in contents]


class ScriptedModel(BaseChatModel):
    tools: dict

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **options):
        functions = map(convert_to_openai_function, tools)
        return ScriptedModel(tools={tool["name"]: (tool["description"], tool["parameters"]) for tool in functions})

    def _generate(self, messages, stop=None, run_manager=None, **options):
        step = next_step(self.tools, results_in(messages))
        calls = [{"id": str(len(messages)), "name": step[0], "args": step[1]}] if step else []
        return ChatResult(generations=[ChatGeneration(message=AIMessage("", tool_calls=calls))])


async def main(url):
    server = {"transport": "http", "url": url, "headers": {"Authorization": f"Bearer {os.environ['TOKEN']}"}}
    agent = create_agent(ScriptedModel(tools={}), await MultiServerMCPClient({"skills": server}).get_tools())
    state = await agent.ainvoke({"messages": ["What do two cases of Barolo cost?"]}, {"recursion_limit": 500})
    print(json.dumps(results_in(state["messages"])))


asyncio.run(main(*sys.argv[1:]))
