import asyncio

from aiohttp import web

from registry import AsyncDiscoveryClient
from registry.client import link
from tests.support.harness import eventually


async def test_a_stream_that_falls_silent_is_opened_again_where_it_left_off(stubs, monkeypatch):
    monkeypatch.setattr(link, "SILENT_SECONDS", 0.5)

    async def one_keepalive_then_silence(request):
        stream = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await stream.prepare(request)
        await stream.write(b'event: keepalive\ndata: {"revision": "7-ab", "stale": false}\n\n')
        await asyncio.Event().wait()

    stubs.routes["/v1/watch"] = one_keepalive_then_silence
    async with AsyncDiscoveryClient(stubs.url, token="any") as discovery:
        watching = asyncio.ensure_future(anext(discovery.watch()))
        await eventually(lambda: len(stubs.requests) > 1 or watching.done())
        watching.cancel()

    assert [request.query.get("since") for request in stubs.requests[:2]] == [None, "7-ab"]
