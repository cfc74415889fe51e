import asyncio

import pytest
from sqlalchemy import event, text

from tests.support.processes import free_port
from tests.support.stubs import CARD_PATH, reply

pytestmark = pytest.mark.on_both_databases


async def test_a_registered_agent_resolves_for_its_skill_and_no_other(registry, stubs):
    stub = stubs.agent("translate_en2zh")
    agent = await registry.register(stub.url)

    assert (agent["status"], agent["reason"], agent["problems"]) == ("live", None, [])
    assert agent["card_url"] == stub.url + CARD_PATH
    assert agent["checked_at"]
    [match] = (await registry.get("/v1/resolve", skill="Translate-EN2ZH"))["matches"]
    assert match["agent_id"] == agent["id"]
    assert match["endpoint"] == {"url": f"{stub.url}/rpc", "binding": "JSONRPC", "protocol_version": "1.0"}
    assert await registry.resolve("translate_zh2en") == "unknown_skill"


async def test_resolve_runs_no_sql(registry, stubs):
    await registry.register(stubs.agent("echo").url)
    in_requests = []

    @event.listens_for(registry.node.database.dialect.engine.sync_engine, "before_cursor_execute")
    def record(connection, cursor, statement, *_):
        if asyncio.current_task().get_coro().__name__ == "run_asgi":
            in_requests.append(statement)

    assert len(await registry.resolve("echo")) == 1
    assert await registry.resolve("other") == "unknown_skill"
    assert not in_requests
    await registry.get("/v1/agents")  # this does query, which shows that we would have seen it
    assert in_requests


async def test_every_spelling_of_a_url_is_one_agent(registry, stubs):
    stub = stubs.agent("echo")
    spellings = [stub.url, f"{stub.url}/", stub.url + CARD_PATH, f" {stub.url.upper()}/.well-known/agent.json#x\n"]
    replies = await asyncio.gather(*(registry.http.post("/v1/agents", json={"url": url}) for url in spellings))

    assert sorted(reply.status_code for reply in replies) == [200, 200, 200, 201]
    assert len({reply.json()["id"] for reply in replies}) == 1


async def test_skills_tags_and_modes_are_rows_that_follow_the_card(registry, stubs):
    stub = stubs.agent({"id": "ocr", "tags": ["image", "文字"], "inputModes": ["image/png"]}, "old")
    agent = await registry.register(stub.url)
    stub.card["skills"].pop()
    await registry.refresh(agent)

    async with registry.node.database.read() as connection:

        async def rows(sql):
            return sorted(map(tuple, await connection.execute(text(sql))))

        assert await rows("SELECT agent_id, skill_id FROM skills") == [(agent["id"], "ocr")]
        assert await rows("SELECT tag FROM skill_tags") == [("image",), ("文字",)]
        modes = await rows("SELECT direction, media_type FROM skill_modes")
        assert modes == [("input", "image/png"), ("output", "text/plain")]
        assert await rows("SELECT status FROM agents") == [("live",)]


async def test_registering_again_keeps_what_it_leaves_out(registry, stubs):
    stub = stubs.agent("echo")
    agent = await registry.register(stub.url, weight=3, labels={"env": "prod"})
    await registry.http.patch(f"/v1/agents/{agent['id']}", json={"weight": 7, "draining": True})

    again = await registry.register(stub.url)

    assert (again["weight"], again["labels"], again["status"]) == (7, {"env": "prod"}, "draining")


async def test_a_removed_agent_is_gone_at_once(registry, stubs):
    agent = await registry.register(stubs.agent("echo").url)

    assert (await registry.http.delete(f"/v1/agents/{agent['id']}")).status_code == 204

    assert await registry.resolve("echo") == "unknown_skill"
    assert (await registry.http.get(f"/v1/agents/{agent['id']}")).json()["code"] == "unknown_agent"


async def test_everything_is_there_for_the_next_process(start_registry, stubs):
    first = await start_registry()
    agent = await first.register(stubs.agent("echo").url, labels={"队": "翻译"})

    second = await start_registry(crawler=False)

    assert await second.agent(agent) == await first.agent(agent)
    assert await second.resolve("echo") == [agent["id"]]


async def test_an_unreachable_host_and_a_reply_that_is_no_card_each_name_the_cause(registry, stubs):
    stubs.routes["*"] = reply(200, "<!doctype html><title>secret</title>")
    nobody, site = await registry.register(f"http://127.0.0.1:{free_port()}"), await registry.register(stubs.url)

    assert (nobody["status"], site["status"]) == ("down", "invalid")
    assert "refused the connection" in nobody["reason"]
    assert "HTML" in site["reason"]
    assert "secret" not in str(site)


async def test_a_card_whose_modes_multiply_makes_a_bounded_number_of_rows(registry, stubs):
    modes = [f"text/x-{number}" for number in range(60)]
    stub = stubs.agent(*map(str, range(200)), defaultInputModes=modes, defaultOutputModes=modes)

    agent = await registry.register(stub.url)

    assert await registry.resolve("199", output_mode=modes[-1]) == [agent["id"]]
    async with registry.node.database.read() as connection:
        assert await connection.scalar(text("SELECT count(*) FROM skill_modes")) == 10_000
