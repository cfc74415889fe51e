"""Who may call an agent, and what the agent is told: `callers`, `Agent-Authorization` and `context_header`."""

import asyncio

import pytest

from registry import AsyncDiscoveryClient
from tests.support.harness import eventually
from tests.web.gateway.parts import RpcError, SkillCaller, result, scripted, task, with_key


async def caller_of(registry, owner):
    return SkillCaller(registry.http, await registry.new_token(owner, "reader", call_namespaces=["default"]))


async def test_a_caller_reaches_only_the_replicas_that_name_it(registry, add_agent):
    agents = {name: await add_agent(registry, name, callers=[name]) for name in ("sales", "support")}
    hr = await caller_of(registry, "hr")

    for name, agent in agents.items():
        caller = await caller_of(registry, name)
        for fields in ({}, {"contextId": "a"}, {"contextId": "b"}):
            assert (await caller.send("hi", **fields)).text == f"{name}: hi"
        async with AsyncDiscoveryClient(registry.url, caller.headers["Authorization"][7:]) as client:
            assert {(await client.call("echo", "hi")).agent.url for _ in range(3)} == {agent.url}
    with pytest.raises(RpcError, match="'hr' is not among them") as refusal:
        await hr.send("hi")
    card = await registry.http.get("/call/default/echo/.well-known/agent-card.json", headers=hr.headers)

    assert (refusal.value.status, card.json()["code"]) == (403, "not_a_caller")
    assert (await SkillCaller(registry.http).send("hi")).text.endswith("hi")  # an admin


async def test_a_caller_that_is_shut_out_can_only_cancel(registry, add_agent, caller):
    agent = await add_agent(registry)
    keyed = with_key(caller, "order-1")
    asked, hanging = await keyed.send("ask"), asyncio.create_task(caller.send("hang", stream=True))
    await eventually(lambda: len(agent.messages) == 2)

    (await registry.http.patch(f"/v1/agents/{agent.record['id']}", json={"callers": []})).raise_for_status()

    for follow_up in (
        hanging,
        keyed.send("ask"),
        caller.send("yes", taskId=asked.task_id),
        caller.send("more", contextId=asked.context_id),
        caller.send("about", referenceTaskIds=[asked.task_id]),
        caller.ask("GetTask", {"id": asked.task_id}),
        caller.ask("SubscribeToTask", {"id": asked.task_id}),
    ):
        with pytest.raises(RpcError, match="`callers`"):
            await follow_up
    canceled = await caller.ask("CancelTask", {"id": asked.task_id})
    assert (canceled.state, canceled.task_id, canceled.history) == ("canceled", asked.task_id, ())
    assert len(agent.messages) == 2


def api_key(location, name):
    return {"apiKeySecurityScheme": {"location": location, "name": name}}


async def test_the_callers_own_credential_goes_where_the_card_says(registry, stubs, caller):
    async def answer(request, call):
        places = {name: request.headers.get(name) for name in ("Authorization", "X-Api-Token", "Cookie", "Host")}
        places |= {"query": request.query.get("key"), "Host": places["Host"] == "k" and "k"}
        assert "Agent-Authorization" not in request.headers
        seen.append(", ".join(f"{place}: {value}" for place, value in places.items() if value))
        return result(task("completed", seen[-1]))

    seen = []
    bearer = {"httpAuthSecurityScheme": {"scheme": "Bearer"}}
    cases = [
        ([], "Bearer k", "Authorization: Bearer k"),
        ([api_key("header", "X-Api-Token")], "k", "X-Api-Token: k"),
        ([{"type": "apiKey", "in": "query", "name": "key"}], "k&=", "query: k&="),
        ([api_key("cookie", "session")], "k", "Cookie: session=k"),
        ([api_key("header", "X-Api-Token"), bearer], "Bearer k", "Authorization: Bearer k"),
        ([bearer, api_key("header", "X-Api-Token")], "k", "X-Api-Token: k"),
        ([api_key("header", "Host")], "k", "Authorization: k"),
    ]
    for number, (schemes, value, expected) in enumerate(cases):
        agent = scripted(stubs, answer, path=f"/{number}", skill=f"s{number}", streaming=False)
        agent.card["securitySchemes"] = {f"scheme{index}": scheme for index, scheme in enumerate(schemes)}
        owner = (await registry.register(agent.url))["owner"]
        headers = caller.headers | {"Agent-Authorization": value}
        at_skill = caller.but(path=f"/call/default/s{number}/?owner={owner}", headers=headers)
        echoed = (await at_skill.send("hi")).text
        assert (seen[-1], echoed) == (expected, expected.replace("Bearer k", "[redacted]"))


async def test_every_turn_of_a_conversation_has_the_same_context_header(registry, add_agent, caller):
    agent, other = await add_agent(registry, context_header="X-Session"), await caller_of(registry, "other")

    def sessions():
        seen = {headers["x-session"] for headers in agent.headers}
        agent.headers.clear()
        return seen

    conversations = []
    for sender, fields in ((caller, {}), (caller, {}), (caller, {"contextId": "1"}), (other, {"contextId": "1"})):
        asked = await sender.send("ask", **fields)
        read = await sender.ask("GetTask", {"id": asked.task_id})
        await sender.send("yes", taskId=asked.task_id, stream=True)
        later = await sender.send("again", contextId=asked.context_id)
        assert asked.context_id == read.context_id == later.context_id
        conversations.append(sessions())

    assert [len(seen) for seen in conversations] == [1] * 4
    assert len(set.union(*conversations)) == 4
