import pytest
from aiohttp import web

from tests.support.harness import eventually
from tests.support.processes import free_port
from tests.support.stubs import hang, jsonrpc, reply


def rpc_error(status, code, message):
    return lambda request: web.json_response(
        {"jsonrpc": "2.0", "id": None, "error": {"code": code, "message": message}}, status=status
    )


@pytest.mark.parametrize(
    ("endpoint", "named"),
    [
        (reply(404, "Not Found"), "404"),
        (reply(405), "405"),
        (reply(200, "<!doctype html><p>Hello"), "HTML"),
        (reply(200, '{"status": "ok"}'), "200"),
        (reply(404, '{"error": {"code": 404, "message": "Not found"}}'), "404"),
        (rpc_error(406, -32000, "Not Acceptable: Client must accept text/event-stream"), "406"),
        (reply(503), "503"),
    ],
)
async def test_an_endpoint_that_gives_no_a2a_reply_is_down_and_the_reason_names_it(registry, stubs, endpoint, named):
    stub = stubs.agent("tax")
    stub.serve_endpoint(endpoint)

    agent = await registry.register(stub.url)

    assert (agent["status"], agent["endpoint"]) == ("down", None)
    assert named in agent["reason"]
    refusal = (await registry.http.get("/v1/resolve?skill=tax")).json()
    assert (refusal["code"], refusal["agents"][0]["reason"]) == ("no_live_agent", agent["reason"])


@pytest.mark.parametrize("status", [401, 403, 429])
async def test_a_guarded_endpoint_is_live_and_shown_as_guarded(registry, stubs, status):
    stub = stubs.agent("tax")
    stub.serve_endpoint(reply(status))

    agent = await registry.register(stub.url)

    assert (agent["status"], agent["guarded"]) == ("live", True)


async def test_retry_after_is_honoured_up_to_a_cap(registry, stubs):
    stub = stubs.agent("tax")
    stub.serve_endpoint(reply(429, Retry_After="86400"))
    agent = await registry.register(stub.url)
    assert agent["stale"]

    for checks in (1, 2, 3):
        await registry.settle(after=60)
        assert stubs.paths().count("/rpc") == checks
        await registry.settle(after=61)
        assert await registry.resolve("tax") == [agent["id"]]


async def test_no_verdict_rests_on_head(registry, stubs):
    await registry.refresh(await registry.register(stubs.agent("tax").url))

    assert {request.method for request in stubs.requests} == {"GET", "POST"}


async def test_the_version_that_works_is_published_whatever_the_card_says(registry, stubs):
    stub = stubs.agent("tax")
    stub.serve_endpoint(jsonrpc("tasks/get"))

    agent = await registry.register(stub.url)

    assert agent["endpoint"]["protocol_version"] == "0.3"
    assert [problem["code"] for problem in agent["problems"]] == ["protocol_version_repaired"]


async def test_a_server_that_knows_neither_method_is_down_unless_its_owner_accepts_that(registry, stubs):
    stub = stubs.agent("tax")
    stub.serve_endpoint(jsonrpc("SendMessage"))

    agent = await registry.register(stub.url)
    assert agent["status"] == "down"
    assert "GetTask" in agent["reason"]
    assert 'probe: "reachable"' in agent["reason"]

    assert (await registry.register(stub.url, probe="reachable"))["status"] == "live"


async def test_one_server_error_is_forgiven_and_two_in_a_row_are_not(registry, stubs):
    stub = stubs.agent("tax")
    agent = await registry.register(stub.url)
    replies = [reply(502), jsonrpc("GetTask"), reply(502), reply(502)]
    stub.serve_endpoint(lambda request: replies.pop(0)(request) if replies else reply(502)(request))

    assert (await registry.refresh(agent))["status"] == "live"
    assert (await registry.refresh(agent))["status"] == "down"


async def test_the_reason_is_always_the_current_one(start_registry, stubs):
    registry = await start_registry(probe_timeout=0.5)
    stub = stubs.agent("tax")
    agent = await registry.register(stub.url)

    stub.serve_endpoint(hang)
    assert "did not answer in time" in (await registry.refresh(agent))["reason"]
    await stubs.stop()
    assert "refused" in (await registry.refresh(agent))["reason"]
    stub.serve_endpoint(jsonrpc("GetTask"))
    await stubs.start()
    assert (await registry.refresh(agent))["reason"] is None


async def test_an_agent_with_several_interfaces_is_live_on_those_that_answer(registry, stubs):
    stub = stubs.agent("tax")
    dead = {"url": f"127.0.0.1:{free_port()}", "protocolBinding": "GRPC", "protocolVersion": "1.0"}
    stub.card["supportedInterfaces"].insert(0, dead)

    agent = await registry.register(stub.url)

    assert [endpoint["binding"] for endpoint in agent["endpoints"]] == ["JSONRPC"]
    assert [(it["severity"], it["code"]) for it in agent["problems"]] == [("warning", "endpoint_down")]
    assert await registry.resolve("tax", binding="grpc") == "no_live_agent"


async def test_a_report_of_suspicion_starts_a_probe_and_decides_nothing(start_registry, stubs):
    registry = await start_registry(check_interval=3600)
    agent = await registry.register(stubs.agent("tax").url)
    path = f"/v1/agents/{agent['id']}/suspect"

    assert (await registry.http.post(path)).status_code == 202
    await eventually(lambda: stubs.paths().count("/rpc") == 2)
    assert await registry.resolve("tax") == [agent["id"]]

    await stubs.stop()
    await registry.http.post(path)
    await registry.until_status(agent, "down")


async def test_an_agent_that_registers_before_it_listens_goes_live_soon_after(start_registry, stubs):
    registry = await start_registry(check_interval=3600)
    stub = stubs.agent("tax")
    await stubs.stop()
    agent = await registry.register(stub.url)
    assert agent["status"] == "down"

    await stubs.start()

    await registry.until_status(agent, "live")


@pytest.mark.on_both_databases
async def test_an_idle_fleet_writes_no_change_log(registry, stubs):
    stubs.agent("sick", path="/sick").serve_endpoint(reply(500))
    agent = await registry.register(stubs.agent("tax").url, lease_seconds=600)
    await registry.register(f"{stubs.url}/sick")
    revision = (await registry.get("/v1/agents"))["revision"]

    for _ in range(3):
        await registry.http.put(f"/v1/leases/{agent['lease']['id']}")
        await registry.settle(after=10)

    assert (await registry.get("/v1/agents"))["revision"] == revision
    assert (await registry.agent(agent))["checked_at"] > agent["checked_at"]


async def test_replies_are_stale_while_no_crawler_runs(start_registry):
    registry = await start_registry(crawler=False)
    assert (await registry.get("/v1/agents"))["stale"]

    await registry.settle()

    assert not (await registry.get("/v1/agents"))["stale"]


async def test_a_rate_limit_behind_a_redirect_or_the_other_version_takes_no_agent_down(registry, stubs):
    moved, older = stubs.agent("tax", path="/moved"), stubs.agent("tax", path="/older")
    stubs.routes |= {"/moved/rpc": reply(307, Location="/moved/rpc/"), "/moved/rpc/": reply(429)}
    older.serve_endpoint(lambda request: (jsonrpc() if "A2A-Version" in request.headers else reply(429))(request))

    assert [(await registry.register(stub.url))["status"] for stub in (moved, older)] == ["live", "live"]


async def test_a_card_that_hangs_does_not_delay_bad_news(start_registry, stubs):
    registry = await start_registry(fetch_timeout=3600)
    stub = stubs.agent("tax")
    agent = await registry.register(stub.url)
    stub.serve_card(hang)
    stub.serve_endpoint(reply(404))

    assert (await registry.refresh(agent))["status"] == "down"


async def test_a_card_hosts_retry_after_does_not_pause_the_probes(registry, stubs):
    stub = stubs.agent("tax")
    agent = await registry.register(stub.url)
    stub.serve_card(reply(503, Retry_After="120"))
    await registry.refresh(agent)
    stub.serve_endpoint(reply(404))

    await registry.settle(after=10)

    assert await registry.resolve("tax") == "no_live_agent"


async def test_verdicts_from_before_a_long_absence_are_stale_until_checked_again(start_registry, stubs):
    registry = await start_registry(crawler=False)
    await registry.register(stubs.agent("tax").url, wait=0)
    await registry.settle()

    registry.clock.advance(3600)
    await registry.node.crawler.pulse()
    await registry.node.follower.sync()
    assert (await registry.get("/v1/resolve", skill="tax"))["stale"]

    await registry.settle(after=6)
    assert not (await registry.get("/v1/resolve", skill="tax"))["stale"]


async def test_a_name_with_several_addresses_is_reached_at_any_and_explained_by_the_first(start_registry, start_stubs):
    async def resolver(host):
        return ["127.0.0.2", "127.0.0.3"]

    registry, stubs = await start_registry(resolver=resolver), await start_stubs(host="127.0.0.3")
    stubs.agent("tax")

    assert (await registry.register(f"http://a.example:{stubs.port}"))["status"] == "live"
    assert "refused" in (await registry.register(f"http://a.example:{free_port()}"))["reason"]
