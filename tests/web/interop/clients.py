"""Each protocol's real client, pointed at a registry."""

import json
import subprocess
from contextlib import asynccontextmanager

import httpx
import httpx2
from a2a.client import ClientConfig, create_client
from a2a.helpers import new_data_message, new_text_message
from a2a.types import Role, SendMessageRequest
from google.protobuf.json_format import MessageToDict
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from tests.support.environments import environment
from tests.support.processes import clean_environ


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


@asynccontextmanager
async def mcp_client(url, headers, path="/mcp", **options):
    async with (
        httpx2.AsyncClient(headers=headers, timeout=60, trust_env=False, verify=False) as http,
        Client(streamable_http_client(url + path, http_client=http), **options) as client,
    ):
        yield client


async def ask_over_a2a(url, headers, question):
    """The text and the data of the reply to a text, or to a dict sent as data."""
    new_message = new_text_message if isinstance(question, str) else new_data_message
    async with httpx.AsyncClient(headers=headers, timeout=60, trust_env=False, verify=False) as http:
        client = await create_client(url, ClientConfig(httpx_client=http))
        request = SendMessageRequest(message=new_message(question, role=Role.ROLE_USER))
        (reply,) = [event async for event in client.send_message(request)]
    text, data = reply.message.parts
    return text.text, MessageToDict(data.data)


def hf_discover_search(url, token, text):
    return _hf_discover("search", text, "--registry-url", f"{url}/ard", "--token", token)["results"]


def hf_discover_navigate(url, token, text):
    return _hf_discover("navigate", f"{url}/.well-known/ai-catalog.json", text, "--token", token)


def _hf_discover(*arguments):
    command = [environment("hf-discover").with_name("hf-discover"), *arguments, "--json"]
    done = subprocess.run(command, env=clean_environ(), capture_output=True, encoding="utf-8", timeout=90)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)
