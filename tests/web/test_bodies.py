import asyncio
import socket
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import httpx
import pytest

from tests.support.access import HalfSent, status_of, token_id, watching
from tests.support.harness import eventually

AGENT = {"url": "http://agent.test"}


async def until_waiting(registry, count):
    await eventually(lambda: len(registry.operations.access._open) == count)


@pytest.mark.parametrize("ending", ["revoked", "expired"])
async def test_a_request_whose_token_ends_before_its_last_byte_does_nothing(start_registry, cleanup, ending):
    registry = await start_registry(crawler=False)
    in_an_hour = datetime.now(UTC) + timedelta(hours=1)
    headers = await registry.new_token("leaver", "admin", expires_at=in_an_hour.isoformat())
    requests = [
        await HalfSent.start(cleanup, registry, path, body, headers)
        for path, body in [
            ("/v1/agents", AGENT),
            ("/v1/agents?wait=0", AGENT),
            ("/v1/tokens", {"name": "back door", "role": "admin"}),
            ("/v1/import", {}),
            ("/mcp", {}),
            ("/call/default/echo/", {}),
        ]
    ]
    await until_waiting(registry, len(requests) + 1)  # a call is also held open by the gateway

    if ending == "revoked":
        await registry.http.delete(f"/v1/tokens/{await token_id(registry, 'leaver')}")
    else:
        registry.clock.advance(3601)

    assert [await request.finish() for request in requests] == [401] * len(requests)
    assert not registry.node.directory.entries
    assert "back door" not in (await registry.http.get("/v1/tokens")).text


async def test_a_body_may_come_late_but_has_a_deadline(start_registry, cleanup, monkeypatch):
    registry = await start_registry(crawler=False)
    headers = await registry.new_token("team")
    in_time = await HalfSent.start(cleanup, registry, "/v1/agents", AGENT, headers)
    await until_waiting(registry, 1)
    assert await in_time.finish() == 201

    monkeypatch.setattr("registry.web.bodies._LONGEST_PAUSE", 0.2)
    assert await (await HalfSent.start(cleanup, registry, "/v1/agents", AGENT, headers)).status() == 408

    async def trickle():
        for _ in range(20):
            yield b" "
            await asyncio.sleep(0.02)

    assert (await registry.http.post("/v1/agents", content=trickle())).status_code == 408


async def test_an_owners_half_sent_requests_leave_connections_to_others(start_registry, cleanup, monkeypatch):
    monkeypatch.setattr("registry.descriptors.for_requests", lambda: 18)
    registry = await start_registry(crawler=False)
    tokens = [await registry.new_token(name, owner="flooder") for name in ("one", "two")]
    for headers in tokens * 8:
        await HalfSent.start(cleanup, registry, "/v1/agents", AGENT, headers)
    await until_waiting(registry, 16)

    assert await (await HalfSent.start(cleanup, registry, "/v1/agents", AGENT, tokens[0])).status() == 429
    assert (await registry.http.get("/v1/watch", headers=tokens[1])).json()["code"] == "too_many_connections"
    async with watching(registry):
        other = await HalfSent.start(cleanup, registry, "/v1/agents", AGENT, await registry.new_token("other"))
        await until_waiting(registry, 18)
        assert await other.finish() == 201


async def test_an_owners_half_sent_requests_hold_a_bounded_number_of_bytes(start_registry, cleanup, monkeypatch):
    monkeypatch.setattr("registry.web.bodies._MOST_BYTES", 80_000)
    registry = await start_registry(crawler=False)
    flooder, large = await registry.new_token("flooder"), AGENT | {"url": "x" * 10_000}
    for count in range(1, 5):
        await HalfSent.start(cleanup, registry, "/v1/agents", large, flooder)
        await until_waiting(registry, count)

    assert await (await HalfSent.start(cleanup, registry, "/v1/agents", large, flooder)).status() == 429
    other = await HalfSent.start(cleanup, registry, "/v1/agents", AGENT, await registry.new_token("other"))
    await until_waiting(registry, 5)
    assert await other.finish() == 201


async def test_an_owners_held_leases_leave_connections_to_others(start_registry, cleanup, monkeypatch):
    monkeypatch.setattr("registry.descriptors.for_requests", lambda: 5)
    registry = await start_registry(crawler=False)

    async def hold(headers):
        agent = await registry.register(f"http://{id(headers)}.test", wait=0, lease_seconds=600, headers=headers)
        holding = asyncio.create_task(registry.http.put(f"/v1/leases/{agent['lease']['id']}?hold=400", headers=headers))
        cleanup.callback(holding.cancel)
        return holding

    fleet = await registry.new_token("fleet")
    for count in range(1, 5):
        await hold(fleet)
        await until_waiting(registry, count)
    assert (await (await hold(fleet))).status_code == 503
    await hold(await registry.new_token("other"))
    await until_waiting(registry, 5)


async def test_an_owner_that_reads_no_replies_holds_a_bounded_number_of_bytes(registry, stubs, cleanup, monkeypatch):
    monkeypatch.setattr("registry.operations.access._MOST_UNREAD_BYTES", 10_000_000)
    skills = [{"id": f"skill_{number}", "description": "word " * 2000} for number in range(80)]
    for number in range(10):  # a list of them is larger than the kernel's buffers
        await registry.register(stubs.agent(*skills, path=f"/{number}").url)
    idler, unread = await registry.new_token("idler", "reader"), registry.operations.access.unread_bytes
    request = f"GET /v1/agents HTTP/1.1\r\nHost: registry.test\r\nAuthorization: {idler['Authorization']}\r\n\r\n"

    with ExitStack() as connections:
        for _ in range(6):
            connection = connections.enter_context(
                socket.create_connection(("127.0.0.1", httpx.URL(registry.url).port))
            )
            connection.sendall(request.encode())
        await eventually(lambda: unread.held_by("idler") > 10_000_000)
        assert [await status_of(registry, headers) for headers in (idler, None)] == [429, 200]
        assert unread.total < 20_000_000
    await eventually(lambda: not unread.total)
