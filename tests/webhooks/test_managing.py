"""Making webhooks, the tokens that they stand on, and what is never shown."""

import logging
from datetime import UTC, datetime, timedelta

import pytest

from tests.operations.test_single_sign_on import Issuer
from tests.support.access import bearer, token_id
from tests.support.receivers import PATH
from tests.webhooks.steps import fail, recover, wait


@pytest.mark.on_both_databases
async def test_the_secret_and_the_url_are_shown_nowhere(registry, stubs, subscribe, caplog):
    caplog.set_level(logging.DEBUG, "registry")
    stub = stubs.agent("echo")
    agent = await registry.register(stub.url)
    receiver = await subscribe(registry, name="pager")
    tested = (await registry.http.post(f"{receiver.path}/test")).json()
    assert (tested["delivered"], receiver.types) == (True, ["webhook.test"])
    await receiver.server.stop()
    await fail(registry, stub, agent)
    await wait(registry, 1)

    shown = [(await registry.http.get(path)).text for path in ("/v1/webhooks", "/v1/export", "/metrics")]
    assert "refused" in shown[0]
    assert (await registry.http.delete(receiver.path)).status_code == 204
    audit = await registry.get("/v1/audit", subject=receiver.webhook["id"])

    assert [entry["action"] for entry in audit["items"]] == ["remove webhook", "create webhook"]
    logged = [vars(record) for record in caplog.records if record.name.startswith("registry")]
    for hidden in (receiver.webhook["secret"], PATH, receiver.server.url):
        assert hidden not in str([shown, audit, logged])


async def test_bad_requests_name_their_cause_and_never_repeat_the_url(start_registry, stubs):
    registry = await start_registry(max_webhooks_per_owner=1)
    publisher = await registry.new_token("team", namespaces=["billing"])
    url = f"{stubs.url}/hunter2"
    refusals = [
        ({"url": "hooks.test/hunter2"}, None, "http(s)"),
        ({"url": "ftp://127.0.0.1/hunter2"}, None, "http(s)"),
        ({"url": "http://me:hunter2@127.0.0.1/"}, None, "password"),
        ({"url": url + "x" * 3000}, None, "2,048"),
        ({"url": url + "\0"}, None, "http(s)"),
        ({"url": url, "events": ["skill.down"]}, None, "events[0]"),
        ({"url": url, "format": "teams"}, None, "format"),
        ({"url": url, "secret": "mine"}, None, "secret"),
        ({"url": url, "namespace": "default"}, publisher, "billing"),
        ({"url": url, "namespace": "*"}, publisher, "billing"),
        ({"url": url}, publisher, "--allow-network"),
    ]
    for body, headers, cause in refusals:
        refused = await registry.http.post("/v1/webhooks", json=body, headers=headers)
        assert refused.is_client_error and cause in refused.json()["detail"] and "hunter2" not in refused.text, body

    assert (await registry.http.post("/v1/webhooks", json={"url": f" {url}\r\n"})).status_code == 201
    assert "--max-webhooks-per-owner" in (await registry.http.post("/v1/webhooks", json={"url": url})).text
    assert (await registry.get("/v1/webhooks"))["total"] == 1 and not stubs.requests


async def test_a_webhook_pauses_with_its_token_and_resumes_with_the_next(registry, stubs, subscribe):
    stub = stubs.agent("echo")
    agent = await registry.register(stub.url)
    expiry = (datetime.now(UTC) + timedelta(hours=1)).isoformat()
    revoked = await subscribe(registry, headers=await registry.new_token("old", owner="team"))
    expired = await subscribe(registry, headers=await registry.new_token("brief", expires_at=expiry))

    await registry.http.delete(f"/v1/tokens/{await token_id(registry, 'old')}")
    await wait(registry, 3600)
    await fail(registry, stub, agent)
    await wait(registry, 1)
    for receiver in (revoked, expired):
        assert (await registry.get(receiver.path))["state"] == "paused"
        assert (await registry.http.post(f"{receiver.path}/test")).status_code == 409
        assert not receiver.attempts

    await registry.http.post(f"{revoked.path}/resume", headers=await registry.new_token("new", owner="team"))
    await recover(registry, stub, agent)
    await wait(registry)
    assert revoked.types == ["skill.available", "agent.recovered"]


async def test_a_session_stands_for_the_token_behind_it(start_registry, start_stubs, subscribe):
    issuer = Issuer(await start_stubs())
    registry = await start_registry(oidc_issuer=issuer.url, oidc_audience="registry")
    access, tokens = registry.operations.access, registry.operations.tokens
    makers = [bearer(registry.token), await registry.new_token("ops", "admin"), issuer.sign(role="admin")]
    receivers = []
    for headers in makers:
        session = await tokens.start_session(await access.authenticate(headers["Authorization"].split()[1]))
        receivers.append(await subscribe(registry, headers=bearer(session)))
        caller = await access.authenticate(session)
        await tokens.revoke(caller, caller.token_id)

    async def states(node):
        return [
            (await node.get(it.path, headers=bearer(node.operations.settings.admin_token)))["state"] for it in receivers
        ]

    assert await states(registry) == ["active", "active", "active"]
    registry.clock.advance(86_400)
    assert await states(registry) == ["active", "active", "paused"]
    await registry.http.delete(f"/v1/tokens/{await token_id(registry, 'ops')}")
    assert await states(await start_registry(admin_token="another", clock=registry.clock)) == ["paused"] * 3


async def test_tests_are_limited(registry, subscribe):
    receiver = await subscribe(registry)

    for _ in range(100):
        if (tested := await registry.http.post(f"{receiver.path}/test")).status_code == 429:
            break

    assert "2 tests a second" in tested.text


async def test_a_publisher_hears_of_a_namespace_that_it_may_only_read(registry, stubs, subscribe):
    shop = await registry.new_token("shop", namespaces=["shop"], read_namespaces=["pay"], call_namespaces=["pay"])
    stub = stubs.agent("charge")
    agent = await registry.register(stub.url, namespace="pay")
    receiver = await subscribe(registry, headers=shop, namespace="pay")

    await fail(registry, stub, agent)
    await wait(registry, 1)

    assert receiver.types == ["skill.unavailable", "agent.down"]
    assert (await registry.get("/v1/webhooks", headers=shop))["total"] == 1
    assert (await registry.http.delete(receiver.path, headers=shop)).status_code == 204
