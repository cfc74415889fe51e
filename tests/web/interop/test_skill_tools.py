"""Skills as tools at /mcp/{namespace}, with the official client and an agent on the official SDK."""

import asyncio
import base64

import pytest
from google.protobuf.json_format import MessageToDict
from mcp import MCPError

from registry.protocol.skill_schemas import MEDIA_TYPE_SCHEMAS
from tests.call_log.parts import calls
from tests.cards.test_schemas import doubling
from tests.support.access import NOBODY
from tests.support.harness import eventually
from tests.support.typed_cards import mode_of, record, typed_skills
from tests.web.gateway.parts import TaskAgent, scripted
from tests.web.gateway.parts import result as reply_with
from tests.web.interop.clients import bearer, mcp_client
from tests.web.interop.sommelier import ORDER, Sommelier

BAROLO = {"wine": "Barolo", "cases": 2}
NOTES = {"name": "notes.csv", "text": "dry,red"}
TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"


@pytest.fixture
async def registry(start_registry):
    return await start_registry(tool_wait=0.2)


@pytest.fixture
async def shop(registry):
    return await registry.new_token("shop", "reader", call_namespaces=["default"])


@pytest.fixture
def serve(registry, cleanup):
    async def start(agent, **fields):
        await registry.register((await cleanup.enter_async_context(agent.running())).url, **fields)
        return agent

    return start


async def to_the_end(mcp, result):
    """Follow a handle, as a model is told to."""
    while not result.is_error and result.structured_content["state"] in ("submitted", "working"):
        result = await mcp.call_tool("get_agent_task", {"task_id": result.structured_content["task_id"]})
    return result


async def listed(registry, headers, path="/mcp/default", **params):
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/list", "params": params}
    return await registry.http.post(path, json=body, headers=headers | {"Accept": "application/json"})


async def names(registry, headers, path="/mcp/default"):
    return [tool["name"] for tool in (await listed(registry, headers, path)).json()["result"]["tools"][3:]]


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_a_typed_call_with_a_file_a_question_and_a_long_task(registry, serve, shop, mode):
    agent, remarks = await serve(Sommelier(seconds=60)), []

    async def on_progress(progress, total, message):
        remarks.append(message)

    traced = shop | {"traceparent": f"00-{TRACE}-00f067aa0ba902b7-01"}
    async with mcp_client(registry.url, traced, "/mcp/default", mode=mode) as mcp:
        tool = (await mcp.list_tools()).tools[-1]
        asked = await to_the_end(mcp, await mcp.call_tool("quote_wine", BAROLO | {"files": [NOTES]}))
        answer = {"task_id": asked.structured_content["task_id"], "message": "Oslo"}
        running = await mcp.call_tool("reply_to_agent", answer, progress_callback=on_progress)
        await mcp.call_tool("get_agent_task", {"task_id": answer["task_id"]}, progress_callback=on_progress)
        agent.may_finish.set()
        done = await to_the_end(mcp, running)

    assert (tool.name, set(tool.input_schema["properties"])) == ("quote_wine", {"wine", "cases", "files"})
    assert tool.output_schema["properties"]["data"]["properties"]["total"] == {"type": "integer"}
    data, file = agent.messages[0].parts
    assert (MessageToDict(data.data), data.media_type) == (BAROLO, mode_of("quote_wine", "input"))
    assert (file.raw, file.filename, file.media_type) == (b"dry,red", "notes.csv", "text/csv")
    assert agent.headers[0]["a2a-extensions"] == MEDIA_TYPE_SCHEMAS
    assert (asked.structured_content["state"], asked.content[0].text) == ("input-required", "To which city?")
    assert running.structured_content["state"] == "working" and "Counting bottles" in remarks
    assert done.structured_content["data"] == {"total": 120, "city": "Oslo", "notes": "dry,red"}
    assert '"total":120,' in done.content[1].text.replace("}", ",")
    assert base64.b64decode(done.content[2].resource.blob) == b"%PDF\xff"

    async def outcomes():
        return [(call["outcome"], call["trace_id"]) for call in await calls(registry, shop)] == [
            ("succeeded", TRACE)
        ] * 2

    await eventually(outcomes)


@pytest.mark.parametrize("streaming", [True, False])
async def test_a_running_task_is_canceled_by_its_owner_alone(registry, serve, shop, streaming):
    await serve(Sommelier(seconds=60, asks=False, streaming=streaming), max_tasks=1)
    other = await registry.new_token("other", "reader", call_namespaces=["default"])
    async with mcp_client(registry.url, shop, "/mcp/default") as mcp:
        task = {"task_id": (await mcp.call_tool("quote_wine", BAROLO)).structured_content["task_id"]}
        async with mcp_client(registry.url, other, "/mcp/default") as stranger:
            refusals = [await stranger.call_tool(tool, task) for tool in ("get_agent_task", "cancel_agent_task")]
        canceled = await mcp.call_tool("cancel_agent_task", task)
        next_one = await mcp.call_tool("quote_wine", BAROLO)  # so the only slot is free again
    assert all(refusal.is_error and "Task not found" in refusal.content[0].text for refusal in refusals)
    assert (canceled.is_error, canceled.structured_content["state"]) == (False, "canceled")
    assert next_one.structured_content["task_id"] != task["task_id"]


async def test_a_host_that_hangs_up_leaves_the_queue_and_a_stop_fails_no_task(start_registry, cleanup):
    registry, agent = await start_registry(tool_wait=0, call_grace=0.05), Sommelier(seconds=60, asks=False)
    await registry.register((await cleanup.enter_async_context(agent.running())).url, max_tasks=1)
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "quote_wine", "arguments": BAROLO}}
    waits = registry.operations.gateway.capacity.waits

    def call():
        return registry.http.post("/mcp/default", json=body, headers={"Accept": "application/json"})

    assert "task_id" in (await call()).json()["result"]["structuredContent"]
    queued = asyncio.create_task(call())
    await eventually(lambda: any(skill.waiting for skill in waits.by_skill.values()))
    queued.cancel()
    await eventually(lambda: calls(registry, outcome="abandoned"))
    registry.operations.begin_shutdown()
    await eventually(lambda: not registry.operations.gateway.is_busy)
    assert [logged["outcome"] for logged in await calls(registry)] == ["abandoned", "running"]
    assert len(agent.messages) == 1


async def test_wrong_arguments_are_named_and_logged_and_reach_no_agent(registry, serve, shop):
    agent = await serve(Sommelier())
    wrong = [
        ({"cases": 1}, '"wine" is a required property'),
        ({"wine": "Plonk"}, "`wine`: the value does not match"),
        (BAROLO | {"cases": "secret"}, '`cases`: the value is not of type "integer"'),
        (BAROLO | {"files": [{"base64": "é"}]}, "`files[0].base64` is not base64"),
        (BAROLO | {"files": ["/etc/hosts"]}, "`files[0]` is wrong"),
    ]
    async with mcp_client(registry.url, shop, "/mcp/default") as mcp:
        for arguments, cause in wrong:
            result = await mcp.call_tool("quote_wine", arguments)
            assert result.is_error and cause in result.content[0].text
    logged = await calls(registry, shop, outcome="rejected")
    assert (len(logged), agent.messages) == (len(wrong), [])
    assert "secret" not in str(logged)


async def test_data_that_breaks_the_output_schema_is_not_lost(start_registry, cleanup):
    registry = await start_registry()
    await registry.register((await cleanup.enter_async_context(Sommelier(asks=False).running())).url)
    async with mcp_client(registry.url, bearer(registry.token), "/mcp/default") as mcp:
        good = (await mcp.call_tool("quote_wine", BAROLO)).structured_content
        bad = (await mcp.call_tool("quote_wine", {"wine": "Corked"})).structured_content
    assert good["data"]["total"] == 120
    assert "data" not in bad and bad["other_data"][0]["total"] == "free" and "`total`" in bad["warning"]


async def test_a_skill_with_no_schema_takes_a_message_and_its_conversation_goes_on(registry, serve, shop):
    agent = await serve(TaskAgent("A"))
    async with mcp_client(registry.url, shop, "/mcp/default") as mcp:
        tool = (await mcp.list_tools()).tools[-1]
        blanks = [await mcp.call_tool("echo", arguments) for arguments in ({}, {"message": " "})]
        first = await to_the_end(mcp, await mcp.call_tool("echo", {"message": "hi"}))
        reply = {"context_id": first.structured_content["context_id"], "message": "fail"}
        second = await to_the_end(mcp, await mcp.call_tool("reply_to_agent", reply))
        with pytest.raises(MCPError, match="No tool has that name"):
            await mcp.call_tool("ecko", {})
    assert list(tool.input_schema["properties"]) == ["message"]
    assert all(blank.is_error and "Give `message`" in blank.content[0].text for blank in blanks)
    assert (first.content[0].text, len(agent.messages)) == ("A: hi", 2)
    assert second.is_error and "Out of paper" in second.content[0].text
    assert agent.messages[0].context_id == agent.messages[1].context_id


async def test_only_a_picture_that_models_read_comes_back_as_an_image(registry, stubs, shop):
    parts = [{"raw": "aGk=", "mediaType": f"image/{kind}"} for kind in ("PNG", "svg+xml", "tiff")]

    async def draws(request, call):
        return reply_with({"message": {"messageId": "m", "role": "ROLE_AGENT", "parts": parts}})

    await registry.register(scripted(stubs, draws, streaming=False).url)
    async with mcp_client(registry.url, shop, "/mcp/default") as mcp:
        _, png, svg, tiff = (await mcp.call_tool("echo", {"message": "draw"})).content
    assert (png.type, png.mime_type, svg.resource.text, tiff.resource.blob) == ("image", "image/png", "hi", "aGk=")


async def test_only_live_skills_that_the_token_may_call_are_listed(start_registry, stubs):
    registry = await start_registry(public_reads=True)
    shop = await registry.new_token("shop", "reader", call_namespaces=["default"], namespaces=["elsewhere"])
    await registry.register(stubs.agent({"id": "open", "tags": ["x"]}, "翻译", path="/a").url)
    await registry.register(stubs.agent("Open", path="/replica").url)
    await registry.register(stubs.agent("private", path="/b").url, callers=[])
    await registry.register(stubs.agent("payroll", path="/c").url, namespace="hr")
    drained = await registry.register(stubs.agent("drained", path="/d").url)
    await registry.http.patch(f"/v1/agents/{drained['id']}", json={"draining": True})

    chinese, plain = await names(registry, shop)
    assert (chinese[:7], plain) == ("skill--", "open")
    assert await names(registry, shop, "/mcp/default?tag=x") == ["open"]
    assert "private" in await names(registry, bearer(registry.token))
    paths = ("/mcp/hr", "/mcp/default?tga=x", "/mcp/default?label=x", "/mcp/NO")
    assert [(await listed(registry, shop, path)).status_code for path in paths] == [403, 400, 400, 404]
    assert (await listed(registry, NOBODY)).status_code == 401
    async with mcp_client(registry.url, shop, "/mcp/default") as mcp:
        assert "No live agent" in (await mcp.call_tool("drained", {"message": "hi"})).content[0].text
        with pytest.raises(MCPError):
            await mcp.call_tool("private", {"message": "hi"})


async def test_pages_hold_each_tool_once(registry, stubs, shop):
    for half in "ab":
        await registry.register(stubs.agent(*(f"{half}{number}" for number in range(600)), path=f"/{half}").url)
    first = (await listed(registry, shop)).json()["result"]
    second = (await listed(registry, shop, cursor=first["nextCursor"])).json()["result"]
    tools = [tool["name"] for tool in first["tools"] + second["tools"]]
    assert (len(tools), len(set(tools)), second.get("nextCursor")) == (1203, 1203, None)
    assert (await listed(registry, shop, cursor="x")).json()["error"]["code"] == -32602


async def test_a_schema_that_takes_too_long_is_stopped_and_holds_up_no_other_owner(registry, stubs, serve, shop):
    below = [[{"$ref": f"#/$defs/d{level + 1}"}] * 2 for level in range(60)]
    levels = {f"d{level}": {"allOf": both} for level, both in enumerate(below)} | {"d60": {"type": "integer"}}
    slow = record(number={"$ref": "#/$defs/d0"}) | {"$defs": levels}
    await registry.register(stubs.agent(**typed_skills({"id": "slow", "input": slow, "output": doubling(60)})).url)
    await serve(Sommelier())
    async with (
        mcp_client(registry.url, shop, "/mcp/default") as mcp,
        mcp_client(registry.url, bearer(registry.token), "/mcp/default") as other,
    ):
        stopped, served = await asyncio.gather(
            mcp.call_tool("slow", {"number": 1}), other.call_tool("quote_wine", BAROLO)
        )
    assert "more than the limit of 0.5 s" in stopped.content[0].text
    assert not served.is_error


async def test_call_skill_takes_files_and_gives_a_handle_when_asked(registry, serve, shop):
    agent = await serve(Sommelier(seconds=60, asks=False))
    large = {"name": "notes.txt", "base64": base64.b64encode(b"x," * 600_000).decode()}
    async with mcp_client(registry.url, shop) as mcp:
        found = (await mcp.call_tool("search_agents", {"query": "wine"})).structured_content["agents"][0]
        shown = (await mcp.call_tool("get_agent", {"agent_id": found["agent_id"]})).structured_content
        refused = await mcp.call_tool("call_skill", {"skill": "quote_wine", "data": {"cases": 1}})
        call = {"skill": "quote_wine", "data": BAROLO, "files": [large], "wait_seconds": 0.01}
        running = await mcp.call_tool("call_skill", call)
        agent.may_finish.set()
        done = await to_the_end(mcp, running)
    assert found["input_schema"] == shown["skills"][0]["input_schema"] == ORDER
    assert '"wine" is a required property' in refused.content[0].text
    assert agent.messages[0].parts[0].media_type == mode_of("quote_wine", "input")
    assert "task_id" in running.structured_content
    assert len(done.structured_content["data"][0]["notes"]) == 1_200_000
    assert done.content[1].resource.mime_type == "application/pdf"


async def test_the_api_and_the_gateways_card_show_a_skills_own_schemas_and_history_what_broke(registry, stubs):
    other = {"id": "payroll", "input": record(salary="number")}
    stub = stubs.agent(**typed_skills({"id": "quote", "input": ORDER}, other))
    agent = await registry.register(stub.url)
    card = await registry.get("/call/default/quote/.well-known/agent-card.json")
    assert agent["skills"][0]["input_schema"] == ORDER
    assert [entry["schema"] for entry in card["capabilities"]["extensions"][0]["params"]["schemas"]] == [ORDER]

    stub.card |= typed_skills({"id": "quote", "input": ORDER | {"required": ["wine", "cases"]}}, other)
    await registry.refresh(agent)
    latest = (await registry.get(f"/v1/agents/{agent['id']}/history"))["items"][0]
    assert latest["breaking"] == ["The skill quote now requires the input `cases`."]
