"""The official Python client. It prints the text of each result."""

import asyncio
import json
import os
import sys

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from model import next_step


async def main(url, mode):
    headers = {"Authorization": f"Bearer {os.environ['TOKEN']}"}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=60, trust_env=False) as http,
        Client(streamable_http_client(url, http_client=http), mode=mode) as client,
    ):
        tools = {tool.name: (tool.description, tool.input_schema) for tool in (await client.list_tools()).tools}
        results = []
        while step := next_step(tools, results):
            results.append([block.text for block in (await client.call_tool(*step)).content if block.type == "text"])
    print(json.dumps(results))


asyncio.run(main(*sys.argv[1:]))
