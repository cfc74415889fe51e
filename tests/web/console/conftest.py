import html
import re

import httpx
import pytest


def words_in(reply):
    return " ".join(html.unescape(re.sub("<[^>]*>", "", reply.text)).split())


class Visitor(httpx.AsyncClient):
    """As much of a browser as the server can tell: cookies, the session's key, redirects and forms."""

    key = None

    async def send(self, request, **options):
        if self.key and request.method == "GET":
            request.headers["X-CSRF-Token"] = self.key
        reply = await super().send(request, **options)
        if given := re.search('data-key="(.+?)" data-next="(.*?)"', reply.text):
            self.key, self.next = given[1], html.unescape(given[2])
        return reply

    async def sign_in(self, token):
        return await self.post("/sign-in", data={"token": token, "csrf": self.key or ""})

    async def csrf(self):
        return re.search('data-csrf="(.*?)"', (await self.get("/docs")).text)[1]

    async def submit(self, path, **fields):
        reply = await self.post(path, data={"csrf": await self.csrf(), **fields})
        # The page that a redirect leads to asks for itself again, with the key.
        return await self.get(reply.url) if reply.history and "session.js" in reply.text else reply

    async def words(self, path, **query):
        """A page's text, with single spaces."""
        return words_in(await self.get(path, params=query or None))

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
