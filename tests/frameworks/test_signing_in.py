"""An MCP host that knows only the registry's URL signs its user in at a real OpenID provider."""

import asyncio
import re
import shutil
from pathlib import Path

import httpx
import httpx2
from mcp import Client
from mcp.client.oauth import BrowserAuth
from mcp.client.streamable_http import streamable_http_client

from tests.support.environments import node_modules
from tests.support.processes import HttpProcess, RegistryProcess, free_port
from tests.support.programs import program
from tests.web.gateway.parts import TaskAgent

ISSUER = Path(__file__).with_name("issuer")


def start_issuer(folder):
    (folder / "node_modules").symlink_to(node_modules(ISSUER))
    port = free_port()
    command = [program("node"), shutil.copy(ISSUER / "issuer.mjs", folder), str(port)]
    return HttpProcess(command, port=port, ready_path="/.well-known/openid-configuration")


async def sign_in_as_ada(url):
    """Fill in the provider's two forms, and follow its redirect back to the host."""
    async with httpx.AsyncClient(follow_redirects=True, trust_env=False, timeout=60) as browser:
        page = await browser.get(url)
        for form in ({"prompt": "login", "login": "ada", "password": "any"}, {"prompt": "consent"}):
            page = await browser.post(re.search(r'action="(.+?)"', page.raise_for_status().text)[1], data=form)
        page.raise_for_status()


async def test_an_mcp_host_signs_in_by_discovery_and_calls_an_agent(cleanup, tmp_path):
    issuer, port = cleanup.enter_context(await asyncio.to_thread(start_issuer, tmp_path)), free_port()
    # The audience of the host's JWT is the URL of the MCP server, and the issuer's name has no slash at its end.
    flags = ["--oidc-issuer", f"{issuer.url}/", "--oidc-audience", "agent-registry", "--oidc-scope", "agents"]
    flags += ["--public-url", f"http://127.0.0.1:{port}"]
    registry = cleanup.enter_context(await asyncio.to_thread(RegistryProcess, tmp_path / "data", *flags, port=port))
    agent = await cleanup.enter_async_context(TaskAgent("Echo").running())
    await asyncio.to_thread(registry.http.post, "/v1/agents?wait=30", json={"url": agent.url})

    async with asyncio.TaskGroup() as browsers:

        async def open_url(url):
            browsers.create_task(sign_in_as_ada(url))

        auth = BrowserAuth("A host", open_url=open_url)
        async with (
            httpx2.AsyncClient(auth=auth, timeout=60, trust_env=False) as http,
            Client(streamable_http_client(f"{registry.url}/mcp", http_client=http)) as mcp,
        ):
            result = await mcp.call_tool("call_skill", {"skill": "echo", "message": "Good morning"})

    assert not result.is_error, result.content
    assert "Good morning" in result.content[0].text
