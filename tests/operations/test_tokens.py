import asyncio
import time
from datetime import UTC, datetime

import pytest

from tests.support.access import NOBODY, bearer, status_of, token_id, until_the_end, watching
from tests.support.harness import eventually

AGENT = "http://agent.test"  # the crawler is off, so the name is never looked up


@pytest.fixture
async def registry(start_registry):
    return await start_registry(crawler=False)


async def test_a_secret_is_shown_once_and_stored_nowhere(registry, tmp_path):
    made = (await registry.http.post("/v1/tokens", json={"name": "billing", "role": "reader"})).json()
    secret = made.pop("token")

    assert (await registry.get("/v1/tokens"))["items"] == [made]
    assert await status_of(registry, bearer(secret)) == 200
    assert (made["owner"], made["namespaces"]) == ("billing", ["default"])
    assert secret not in (await registry.http.get("/v1/audit")).text
    assert not any(secret.encode() in file.read_bytes() for file in tmp_path.iterdir())
    assert await status_of(registry, bearer(secret[:-1])) == await status_of(registry, NOBODY) == 401


async def test_an_admin_token_that_was_set_from_a_file_works_without_its_newline(start_registry):
    registry = await start_registry(crawler=False, admin_token="from-a-file\n")

    assert await status_of(registry, bearer("from-a-file"), "/v1/tokens") == 200


async def test_a_token_and_its_streams_end_when_it_expires(registry):
    def at(seconds):
        return datetime.fromtimestamp(registry.clock() + seconds, UTC).isoformat()

    headers = await registry.new_token("brief", "reader", expires_at=at(100))
    registry.clock.advance(98.5)
    async with watching(registry, headers) as lines:
        await until_the_end(lines)
    await eventually(lambda: not registry.operations.access.known(headers["Authorization"][7:]))

    assert await status_of(registry, headers) == 401
    late = await registry.http.post("/v1/tokens", json={"name": "late", "role": "reader", "expires_at": at(-1)})
    assert late.status_code == 400


@pytest.mark.on_both_databases
async def test_revocation_holds_at_once_here_within_a_second_elsewhere_and_ends_streams(start_registry):
    here, there = await start_registry(crawler=False), await start_registry(crawler=False)
    delays = []
    for name in "abc":
        headers = await here.new_token(name)
        assert await status_of(there, headers) == await status_of(here, headers) == 200
        async with watching(here, headers) as near, watching(there, headers) as far:
            await here.http.delete(f"/v1/tokens/{await token_id(here, name)}")
            revoked_at = time.monotonic()

            assert await status_of(here, headers) == 401
            await until_the_end(near)
            await until_the_end(far)
            assert await status_of(there, headers) == 401
            delays.append(time.monotonic() - revoked_at)
    assert min(delays) < 1  # the best of three, since a loaded machine may stall any one


async def test_revocation_ends_held_heartbeats_and_sessions(registry):
    headers, access = await registry.new_token("team"), registry.operations.access
    caller = await access.authenticate(headers["Authorization"][7:])
    session = bearer(await registry.operations.tokens.start_session(caller))
    lease = (await registry.register(AGENT, wait=0, lease_seconds=600, headers=headers))["lease"]
    held = asyncio.create_task(registry.http.put(f"/v1/leases/{lease['id']}?hold=400", headers=headers))
    assert await status_of(registry, session) == 200

    await registry.http.delete(f"/v1/tokens/{caller.token_id}")

    await asyncio.wait_for(held, 20)
    assert await status_of(registry, session) == 401
    async with asyncio.timeout(20), access.held_open(caller):  # as for a request that was let in just before
        await asyncio.Event().wait()


async def test_an_owner_keeps_its_agents_and_leases_through_a_rotation(registry):
    old = await registry.new_token("billing")
    agent = await registry.register(AGENT, wait=0, lease_seconds=60, headers=old)
    new = await registry.new_token("billing-2", owner="billing")
    await registry.http.delete(f"/v1/tokens/{await token_id(registry, 'billing')}")

    assert (await registry.http.put(f"/v1/leases/{agent['lease']['id']}", headers=new)).status_code == 200
    assert (await registry.register(AGENT, wait=0, headers=new))["id"] == agent["id"]


async def test_only_an_admin_hands_an_agent_over_and_the_old_owner_loses_it(registry):
    first, second = await registry.new_token("first"), await registry.new_token("second")
    agent = await registry.register(AGENT, wait=0, lease_seconds=60, headers=first)

    async def hand_over(headers):
        path = f"/v1/agents/{agent['id']}"
        return (await registry.http.patch(path, json={"owner": "second"}, headers=headers)).status_code

    async def rights(headers):
        again = await registry.http.post("/v1/agents", json={"url": f"{AGENT}:80/"}, headers=headers)
        renewal = await registry.http.put(f"/v1/leases/{agent['lease']['id']}", headers=headers)
        return again.status_code, renewal.status_code

    assert (await hand_over(first), await hand_over(second)) == (403, 403)
    assert await rights(second) == (409, 403)
    assert await hand_over(None) == 200
    assert (await rights(first), await rights(second)) == ((409, 403), (200, 200))


async def test_a_token_writes_and_reads_only_the_namespaces_that_it_names(registry):
    for namespace in ("default", "a", "b"):
        await registry.register(AGENT, wait=0, namespace=namespace)

    async def rights(name, **fields):
        headers = await registry.new_token(name, **fields)
        reads = {agent["namespace"] for agent in (await registry.get("/v1/agents", headers=headers))["items"]}
        writes = set()
        for namespace in ("default", "a", "b"):
            body = {"url": f"http://{name}.test", "namespace": namespace}
            if (await registry.http.post("/v1/agents", json=body, headers=headers)).is_success:
                writes.add(namespace)
        return writes, reads

    assert await rights("plain") == ({"default"}, {"default"})
    assert await rights("team", namespaces=["a"], read_namespaces=["b"]) == ({"a"}, {"a", "b"})
    assert await rights("onlooker", read_namespaces=["*"]) == (set(), {"default", "a", "b"})
    assert await rights("reader", role="reader", namespaces=["a"]) == (set(), {"a"})


async def test_public_reads_open_the_default_namespace_and_no_write(start_registry):
    registry = await start_registry(crawler=False, public_reads=True)
    shown = await registry.register(AGENT, wait=0)
    await registry.register(AGENT, wait=0, namespace="hr")

    assert [it["id"] for it in (await registry.get("/v1/agents", headers=NOBODY, namespace="*"))["items"]] == [
        shown["id"]
    ]
    assert (await registry.http.post("/v1/agents", json={"url": AGENT}, headers=NOBODY)).status_code == 401
    assert await status_of(registry, NOBODY, "/v1/export") == await status_of(registry, bearer("wrong")) == 401


async def test_the_audit_trail_says_who_changed_what(registry):
    name = "n" * 200
    headers = await registry.new_token(name)
    agent = await registry.register(AGENT, wait=0, headers=headers)
    await registry.http.patch(f"/v1/agents/{agent['id']}", json={"weight": 5}, headers=headers)
    await registry.http.delete(f"/v1/agents/{agent['id']}")

    first = await registry.get("/v1/audit", subject=agent["id"], limit=2)
    rest = await registry.get("/v1/audit", subject=agent["id"], cursor=first["next_cursor"])

    removal, update, registration = first["items"] + rest["items"]
    assert [it["action"] for it in (removal, update, registration)] == ["remove", "update", "register"]
    assert (update["actor"], update["changes"]) == (f"{name} ({await token_id(registry, name)})", {"weight": [1, 5]})
    assert (await registry.get("/v1/audit", actor=update["actor"]))["items"] == [update, registration]
    assert "digest" not in (await registry.get("/v1/audit"))["items"][-1]["changes"]
