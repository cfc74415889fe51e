"""Stub agents on loopback, served from the test's own event loop, whose every reply a test can set."""

import asyncio
import inspect
import json
from dataclasses import dataclass, field

from aiohttp import web

CARD_PATH = "/.well-known/agent-card.json"


def make_card(url, *skills, name="Stub", **fields):
    """An A2A 1.0 card with no problems. A skill is an id, or a dict that starts from that id's defaults."""
    given = [{"id": skill} if isinstance(skill, str) else skill for skill in skills]
    return {
        "name": name,
        "description": f"The agent {name}.",
        "version": "1.0.0",
        "supportedInterfaces": [{"url": url, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}],
        "capabilities": {},
        "defaultInputModes": ["text/plain"],
        "defaultOutputModes": ["text/plain"],
        "skills": [{"name": it["id"], "description": f"Handles {it['id']}.", "tags": ["stub"], **it} for it in given],
        **fields,
    }


def jsonrpc(*methods):
    """An endpoint that knows these methods, and no task."""

    async def answer(request):
        call = await request.json()
        code, message = (-32001, "Task not found") if call["method"] in methods else (-32601, "Method not found")
        return web.json_response({"jsonrpc": "2.0", "id": call["id"], "error": {"code": code, "message": message}})

    return answer


def reply(status, body="", **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return lambda request: web.Response(status=status, body=body, headers=headers)


async def hang(request):
    await asyncio.Event().wait()


class StubServer:
    """`routes` maps a path to a handler, or to a dict that is served as JSON. Other paths get a plain 404."""

    def __init__(self, host="127.0.0.1", tls=None):
        self.host, self.port, self.tls = host, 0, tls
        self.routes = {}
        self.requests = []
        self._runner = None

    @property
    def url(self):
        return f"{'https' if self.tls else 'http'}://{self.host}:{self.port}"

    def paths(self):
        return [request.path for request in self.requests]

    def agent(self, *skills, path="", **fields):
        """Serve a working agent under a path."""
        card = make_card(f"{self.url}{path}/rpc", *skills, **fields)
        self.routes |= {path + CARD_PATH: card, f"{path}/rpc": jsonrpc("GetTask")}
        return StubAgent(self, path, card)

    async def start(self):
        self._runner = web.ServerRunner(web.Server(self._handle, handler_cancellation=True), shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, self.host, self.port, ssl_context=self.tls, backlog=1024).start()
        self.port = self._runner.addresses[0][1]
        return self

    async def stop(self):
        if self._runner:
            await self._runner.cleanup()
            self._runner = None

    async def _handle(self, request):
        self.requests.append(request)
        route = self.routes.get(request.path, self.routes.get("*", reply(404, "Not Found")))
        if isinstance(route, dict):
            return web.Response(body=json.dumps(route), content_type="application/json")
        response = route(request)
        return await response if inspect.isawaitable(response) else response


@dataclass
class StubAgent:
    server: StubServer
    path: str
    card: dict = field(repr=False)  # edit it in place to publish a change

    @property
    def url(self):
        return self.server.url + self.path

    def serve_card(self, route):
        self.server.routes[self.path + CARD_PATH] = route

    def serve_endpoint(self, route):
        self.server.routes[f"{self.path}/rpc"] = route
