import re

import httpx
import pytest


class Visitor(httpx.AsyncClient):
    """As much of a browser as the server can tell: cookies, redirects and forms."""

    async def sign_in(self, token):
        return await self.post("/sign-in", data={"token": token})

    async def csrf(self):
        return re.search('data-csrf="(.*?)"', (await self.get("/docs")).text)[1]

    async def submit(self, path, **fields):
        return await self.post(path, data={"csrf": await self.csrf(), **fields})

    async def rows(self, path="/", **query):
        """The ids of the agents that a page of the fleet lists."""
        return re.findall('<tr id="agent-(.*?)"', (await self.get(path, params=query or None)).raise_for_status().text)


@pytest.fixture
def visit(cleanup):
    """Makes a visitor, signed in if it is given a token or the headers that carry one."""

    async def start(registry, token=None, **options):
        defaults = {"headers": {"Accept": "text/html"}, "follow_redirects": True, "timeout": 30}
        visitor = Visitor(base_url=registry.url, trust_env=False, verify=False, **defaults | options)
        await cleanup.enter_async_context(visitor)
        if token:
            await visitor.sign_in(token if isinstance(token, str) else token["Authorization"])
        return visitor

    return start


@pytest.fixture
async def admin(registry, visit):
    return await visit(registry, registry.token)
