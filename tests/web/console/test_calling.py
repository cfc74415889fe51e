"""Sending a message from the console."""

import hmac
import re

from tests.web.gateway.parts import chunk, scripted, start_stream


async def test_an_endless_reply_ends_at_the_size_limit(start_registry, stubs):
    registry = await start_registry(max_message_bytes=2000)

    async def answer(request, call):
        send = await start_stream(request)
        while True:
            await send(chunk("x" * 100))

    await registry.register(scripted(stubs, answer).url)
    form = {"text": "hi", "csrf": hmac.new(registry.token.encode(), b"csrf", "sha256").hexdigest()}

    reply = await registry.http.post("/try?skill=echo&namespace=default", data=form)

    assert re.search("larger than .*2,000 bytes", reply.text.splitlines()[-1])
