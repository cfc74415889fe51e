"""Changing a token's rights and its secret, and when it was last used."""

from datetime import UTC, datetime

import pytest

from tests.support.access import bearer, status_of, token_id, until, until_the_end, watching
from tests.support.harness import eventually

AGENT = "http://agent.test"  # the crawler is off, so the name is never looked up
RIGHTS = {"namespaces": ["billing", "hr"], "read_namespaces": ["shared"], "call_namespaces": ["billing"]}


@pytest.fixture
async def registry(start_registry):
    return await start_registry(crawler=False, allow_network=("127.0.0.0/8",))


async def change(registry, **changes):
    return await registry.http.patch(f"/v1/tokens/{await token_id(registry, 'team')}", json=changes)


async def rotate(registry, **body):
    reply = await registry.http.post(f"/v1/tokens/{await token_id(registry, 'team')}/rotate", json=body or None)
    return bearer(reply.raise_for_status().json()["token"])


async def session_of(registry, headers):
    """Made as a browser's is, from a sign-in link."""
    caller = await registry.operations.access.authenticate(headers["Authorization"][7:])
    return bearer(await registry.operations.tokens.trade_link(await registry.operations.tokens.sign_in_link(caller)))


async def statuses(registry, *callers):
    return [await status_of(registry, headers) for headers in callers]


def in_seconds(registry, seconds):
    return datetime.fromtimestamp(registry.clock() + seconds, UTC).isoformat()


async def test_a_right_that_is_added_works_at_once_and_ends_nothing(registry):
    team = await registry.new_token("team", "reader", expires_at=in_seconds(registry, 1000))
    session = await session_of(registry, team)

    async with watching(registry, team) as lines:
        changed = (await change(registry, role="publisher", namespaces=["default", "hr"], expires_at=None)).json()
        assert (changed["role"], changed["owner"], changed["expires_at"]) == ("publisher", "team", None)
        await registry.register(AGENT, namespace="hr", headers=team, wait=0)
        agent = await registry.register(AGENT, headers=team, wait=0)
        await until(lines, agent["id"])

    assert await status_of(registry, session) == 200
    registry.clock.advance(2000)
    assert await status_of(registry, team) == 200


@pytest.mark.on_both_databases
async def test_losing_any_right_ends_a_tokens_streams_and_sessions_on_every_node(registry, start_registry):
    other = await start_registry(crawler=False)
    team = await registry.new_token("team", **RIGHTS)
    losses = [{"role": "reader"}, {"namespaces": ["billing"], "read_namespaces": ["hr", "shared"]}]
    losses += [{"read_namespaces": []}, {"call_namespaces": []}, {"expires_at": in_seconds(registry, 10**6)}]

    for loss in losses:
        session = await session_of(registry, team)
        async with watching(other, team) as lines, watching(other, session) as of_session:
            (await change(registry, **loss)).raise_for_status()
            await until_the_end(lines), await until_the_end(of_session)
        (await change(registry, role="publisher", expires_at=None, **RIGHTS)).raise_for_status()
        await other.node.follower.sync()
        assert await statuses(other, team, session) == [200, 401], loss


async def test_a_change_that_cannot_be_made_is_refused(registry):
    await registry.new_token("team")
    generated = await registry.operations.tokens.adopt("areg_generated")

    for wrong, cause in [
        ({"owner": "other"}, "`owner`"),
        ({"namespaces": []}, "revoke it"),
        ({"role": "root"}, "`role`"),
        ({"expires_at": "2001-01-01T00:00:00Z"}, "future"),
    ]:
        assert cause in (await change(registry, **wrong)).json()["detail"]
    assert "token reset" in (await registry.http.post(f"/v1/tokens/{generated.token_id}/rotate")).json()["detail"]
    assert (await registry.http.post("/v1/tokens/none/rotate")).status_code == 404


async def test_a_webhook_is_paused_while_its_token_lacks_the_role_and_follows_its_expiry(registry, stubs):
    team = await registry.new_token("team", "admin", expires_at=in_seconds(registry, 1000))
    webhook = (await registry.http.post("/v1/webhooks", json={"url": stubs.url}, headers=team)).json()

    async def state_after(**changes):
        await change(registry, **changes)
        registry.clock.advance(2000)
        return (await registry.get(f"/v1/webhooks/{webhook['id']}"))["state"]

    assert await state_after(expires_at=None) == "active"
    assert await state_after(role="publisher", namespaces=["*"]) == "paused"
    assert await state_after(role="admin") == "active"
    assert await state_after(expires_at=in_seconds(registry, 1000)) == "paused"


@pytest.mark.on_both_databases
async def test_no_lease_or_webhook_notices_a_rotation(registry, start_registry, stubs):
    other = await start_registry(crawler=False, clock=registry.clock)
    old = await registry.new_token("team")
    lease = (await registry.register(AGENT, lease_seconds=86_400, headers=old, wait=0))["lease"]
    old_session = await session_of(registry, old)

    new = await rotate(registry)
    webhook = (await registry.http.post("/v1/webhooks", json={"url": stubs.url}, headers=old)).json()
    sessions = [old_session, await session_of(registry, old), await session_of(registry, new)]
    revision = registry.node.directory.feed.revision
    for headers in (old, new):
        assert (await other.http.put(f"/v1/leases/{lease['id']}", headers=headers)).status_code == 200
    await registry.node.follower.sync()
    assert registry.node.directory.feed.revision == revision

    registry.clock.advance(3500)
    assert await statuses(other, old, new, *sessions) == [200] * 5
    registry.clock.advance(101)
    assert await statuses(other, old, new, *sessions) == [401, 200, 401, 401, 200]
    assert (await registry.get(f"/v1/webhooks/{webhook['id']}"))["state"] == "active"
    assert "digest" not in (await registry.http.get("/v1/audit?subject=" + await token_id(registry, "team"))).text


async def test_what_an_old_secret_opened_ends_with_the_overlap(registry):
    first = await registry.new_token("team")
    async with watching(registry, first) as before:
        second = await rotate(registry, overlap_seconds=600)
        third = await rotate(registry)  # as when the reply to the last was lost
        assert await statuses(registry, first, second, third) == [200, 200, 200]
        registry.clock.advance(599)
        async with watching(registry, first) as during:
            await until_the_end(during)

        async with watching(registry, third) as latest:
            fourth = await rotate(registry, overlap_seconds=0)
            await until_the_end(before), await until_the_end(latest)
    assert await statuses(registry, first, second, third, fourth) == [401, 401, 401, 200]


async def test_an_export_keeps_the_overlap(registry, start_registry, tmp_path):
    old = await registry.new_token("team")
    new = await rotate(registry)
    copy = await start_registry(crawler=False, database_url=f"sqlite:///{tmp_path}/copy.db")

    (await copy.http.post("/v1/import", content=(await registry.http.get("/v1/export")).content)).raise_for_status()

    assert await statuses(copy, old, new) == [200, 200]
    copy.clock.advance(3601)
    assert await statuses(copy, old, new) == [401, 200]


@pytest.mark.on_both_databases
async def test_the_last_use_reaches_other_nodes_and_takes_no_revision(registry, start_registry):
    async def last_use(node):
        (token,) = (await node.get("/v1/tokens"))["items"]
        return token["last_used_at"] and datetime.fromisoformat(token["last_used_at"]).timestamp()

    other = await start_registry(crawler=False)
    team = await registry.new_token("team")
    session, revision = await session_of(registry, team), registry.node.directory.feed.revision
    assert await last_use(registry) is None

    await registry.resolve("any", headers=team)
    first = await last_use(registry)
    await other.node.follower.sync()
    assert await eventually(lambda: last_use(other)) == first

    registry.clock.advance(1000)
    await status_of(registry, session)
    await registry.stop()
    assert await last_use(other) >= first + 1000
    assert other.node.directory.feed.revision == revision
