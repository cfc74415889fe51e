"""What probes and calls do with a credential that works, and with one that has stopped working."""

from datetime import UTC, datetime, timedelta

import pytest
import trustme
from aiohttp import web

from tests.support.credentials import SECRET, SECRET_KEY, Issuer, pem_of, store_credential
from tests.support.receivers import Receiver
from tests.support.stubs import jsonrpc, reply
from tests.web.gateway.parts import RpcError, SkillCaller, result, task


def guarded(stubs, accepted):
    """An agent that takes the bearer tokens that are in `accepted` at the time. `runs` counts its messages."""

    async def answer(request):
        if request.headers.get("Authorization", "").removeprefix("Bearer ") not in accepted:
            return web.Response(status=401)
        if (await request.json())["method"] != "SendMessage":
            return await jsonrpc("GetTask")(request)
        agent.runs += 1
        return result(task("completed", "done"))

    agent = stubs.agent("echo")
    agent.runs = 0
    agent.serve_endpoint(answer)
    return agent


@pytest.fixture
async def registry(start_registry):
    return await start_registry(check_interval=3600, secret_key=SECRET_KEY)


async def test_an_agent_that_refuses_its_credential_is_down_until_that_is_replaced(registry, stubs):
    accepted, caller = {SECRET}, SkillCaller(registry.http)
    await store_credential(registry, stubs.url)
    agent = await registry.register(guarded(stubs, accepted).url, credential="crm-key")
    assert ((await caller.send("hi")).text, agent["guarded"], agent["restricted"]) == ("done", False, True)

    accepted.symmetric_difference_update([SECRET, "the-next-secret"])
    await registry.settle(after=10)
    with pytest.raises(RpcError, match="refuses the credential that its owner has stored"):
        await caller.send("hi")
    await registry.until_status(agent, "down")
    assert "401, so it refuses the stored credential" in (await registry.agent(agent))["reason"]

    await store_credential(registry, stubs.url, bearer="the-next-secret", replace=True)
    await registry.until_status(agent, "live")
    assert (await caller.send("hi")).text == "done"


async def test_a_revoked_token_costs_no_call_and_an_issuers_short_outage_no_agent(registry, stubs):
    issuer, caller = Issuer(stubs), SkillCaller(registry.http)
    await store_credential(registry, stubs.url, oauth2=issuer.client)
    stub = guarded(stubs, issuer.issued)
    agent = await registry.register(stub.url, credential="crm-key")

    issuer.issued[0] = "revoked"
    assert ((await caller.send("hi")).text, stub.runs, len(issuer.issued)) == ("done", 1, 2)

    issuer.fault = reply(503)
    await registry.settle(after=400)
    assert (await caller.send("hi")).text == "done"
    await registry.settle(after=200)
    with pytest.raises(RpcError, match="token issuer answered 503"):
        await caller.send("hi")
    await registry.settle(after=3)
    assert (await registry.agent(agent))["status"] == "live"
    await registry.settle(after=4000)
    assert "token issuer answered 503" in (await registry.agent(agent))["reason"]


async def test_a_certificate_is_announced_before_it_expires_and_then_takes_its_agent_down(registry, stubs):
    receiver, day = await Receiver(stubs).subscribe(registry), 86_400
    issued = trustme.CA().issue_cert("crm.test", not_after=datetime.now(UTC) + timedelta(days=15))
    await store_credential(registry, stubs.url, certificate=pem_of(issued))
    agent = await registry.register(stubs.agent("echo").url, credential="crm-key")
    assert (agent["status"], agent["problems"]) == ("live", [])

    await registry.settle(after=2 * day)
    agent = await registry.agent(agent)
    assert (agent["status"], [problem["code"] for problem in agent["problems"]]) == ("live", ["certificate_expiring"])
    registry.clock.advance(120)
    assert [event["type"] for event in await receiver.until(1)] == ["credential.expiring"]

    await registry.settle(after=14 * day)
    assert "Its client certificate expired on" in (await registry.agent(agent))["reason"]


async def test_a_node_with_the_wrong_key_refuses_the_call_and_passes_no_verdict(registry, start_registry, stubs):
    await store_credential(registry, stubs.url)
    agent = await registry.register(guarded(stubs, {SECRET}).url, credential="crm-key")
    await registry.stop()
    wrong = await start_registry(secret_key=SECRET_KEY.upper())

    with pytest.raises(RpcError, match="cannot decrypt") as refusal:
        await SkillCaller(wrong.http).send("hi")
    await wrong.settle(after=4000)

    assert (refusal.value.status, (await wrong.agent(agent))["status"]) == (503, "live")
