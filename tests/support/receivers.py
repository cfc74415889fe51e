"""A webhook's receiver, which checks each signature with the Standard Webhooks library."""

import json
from datetime import UTC, datetime

from aiohttp import web
from standardwebhooks import Webhook

from tests.support.harness import eventually

PATH = "/hooks/a-secret-path"


class Receiver:
    """It answers as `reply` does, and counts a message as received only with a status of 2xx."""

    def __init__(self, server):
        self.server, self.url = server, server.url + PATH
        self.webhook, self.attempts, self._accepted = None, [], []
        self.reply = lambda request: web.Response(text="ok")
        server.routes[PATH] = self._receive

    async def subscribe(self, registry, headers=None, **fields):
        reply = await registry.http.post("/v1/webhooks", json={"url": self.url, **fields}, headers=headers)
        assert reply.status_code == 201, reply.text
        self.webhook = reply.json()
        return self

    @property
    def path(self):
        return f"/v1/webhooks/{self.webhook['id']}"

    @property
    def messages(self):
        verifier = Webhook(self.webhook["secret"])
        for body, headers in self._accepted:
            # Not `verify`, which refuses a timestamp from a clock that a test has moved.
            sent_at = datetime.fromtimestamp(int(headers["webhook-timestamp"]), UTC)
            assert headers["webhook-signature"] == verifier.sign(headers["webhook-id"], sent_at, body.decode())
        return [json.loads(body) for body, _ in self._accepted]

    @property
    def types(self):
        return [event["type"] for event in self.messages]

    async def until(self, count):
        await eventually(lambda: len(self._accepted) >= count)
        return self.messages

    async def _receive(self, request):
        self.attempts.append(attempt := (await request.read(), dict(request.headers)))
        response = self.reply(request)
        response = response if isinstance(response, web.Response) else await response
        if response.status < 300:
            self._accepted.append(attempt)
        return response
