"""An agent in a namespace that a token cannot read is, to that token, an agent that does not exist."""

import re

from tests.support.access import NOBODY, until, watching

# What differs between any two replies: revisions, times and random ids.
VOLATILE = re.compile(
    r"\b\d+-[0-9a-f]{8}\b|\d{4}-\d\d-\d\dT[\d:.]+(Z|\+00:00)|<time.*?</time>|[0-9a-f]{8}-[0-9a-f-]{27}"
    r"|^(process_|agent_registry_(request|\w+_lag)_).*\n",
    re.MULTILINE,
)
NO_ID = "0" * 16


def questions(agent_id, url):
    """Every way to ask about the payroll agent: a path, and for a POST its body."""

    def rpc(method, params):
        return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}

    paths = f"""
        /v1/agents /v1/agents?namespace=hr /v1/agents?namespace=*&limit=1 /v1/agents?tag=salaries /v1/agents?owner=admin
        /v1/agents/{agent_id} /v1/agents/{agent_id}/card /v1/agents/{agent_id}/card?as=published
        /v1/agents/{agent_id}/history /v1/skills /v1/skills?namespace=hr /v1/tags /v1/tags?namespace=*
        /v1/resolve?skill=payroll&namespace=hr /v1/resolve?skill=payroll&namespace=*&tag=none
        /v1/resolve?skill=payrol&namespace=* /v1/resolve?q=payroll+salaries&namespace=*
        /v1/search?q=payroll /v1/search?q=salaries+report&status=any&namespace=* /metrics
        /registry/agents /registry/agents/{url} /a2a/agents /ard/agents
        /.well-known/ard.json /.well-known/ai-catalog.json
        / /?q=pay /?namespace=hr /skills /suggestions?of=skill /suggestions?of=tag /try?q=payroll&namespace=*
        /agents/{agent_id} /agents/{agent_id}/published /skills/hr/payroll /try?by=skill&q=payroll
    """
    tools = {
        "resolve_skill": {"skill": "payroll", "namespace": "*"},
        "search_agents": {"query": "payroll"},
        "get_agent": {"agent_id": agent_id},
    }
    return [
        *((path, None) for path in paths.split()),
        (f"/v1/agents/{agent_id}/suspect", {}),
        ("/v1/search", {"q": "payroll", "namespace": ["hr"]}),
        ("/ard/search", {"query": {"text": "payroll"}}),
        ("/a2a", rpc("SendMessage", {"message": {"parts": [{"text": "payroll"}]}})),
        *(("/mcp", rpc("tools/call", {"name": name, "arguments": it})) for name, it in tools.items()),
    ]


async def answers(registry, headers, agent_id, url):
    found = {}
    for number, (path, body) in enumerate(questions(agent_id, url)):
        method, accepting = "GET" if body is None else "POST", headers | {"Accept": "application/json"}
        reply = await registry.http.request(method, path, json=body, headers=accepting)
        assert reply.status_code in (200, 202, 404), (path, reply.text)
        text = VOLATILE.sub("", reply.text.replace(agent_id, NO_ID))
        found[number, path.replace(agent_id, NO_ID)] = reply.status_code, text
    return found


async def test_every_interface_answers_as_if_a_hidden_agent_did_not_exist(start_registry, stubs):
    registry = await start_registry(public_reads=True)
    outsider = await registry.new_token("team", "reader")
    insider = await registry.new_token("hr", "reader", read_namespaces=["hr", "default"])
    await registry.register(stubs.agent("weekly-report", path="/open").url)
    hidden = stubs.agent({"id": "payroll", "tags": ["salaries", "report"]}, path="/hidden", name="Paymaster")
    before = [await answers(registry, headers, NO_ID, hidden.url) for headers in (insider, outsider, NOBODY)]

    agent = await registry.register(hidden.url, namespace="hr")
    # The insider asks first, so that whatever is cached for it is there to leak.
    shown = await answers(registry, insider, agent["id"], hidden.url)

    assert await answers(registry, outsider, agent["id"], hidden.url) == before[1]
    assert await answers(registry, NOBODY, agent["id"], hidden.url) == before[2]
    assert [question for question, answer in shown.items() if answer == before[0][question]] == []


async def test_a_stream_says_nothing_of_a_hidden_agent_live_or_when_resumed(registry, stubs):
    outsider = await registry.new_token("team", "reader")
    start = (await registry.get("/v1/agents", headers=outsider))["revision"]
    async with watching(registry, outsider, namespace=["*"]) as live:
        hidden = await registry.register(stubs.agent("payroll", path="/hidden").url, namespace="hr")
        await registry.http.delete(f"/v1/agents/{hidden['id']}")
        await registry.new_token("a-new-token")
        shown = await registry.register(stubs.agent("echo", path="/open").url)
        said = await until(live, shown["id"])
    asked = {"since": start, "namespace": ["hr", "default"]}
    async with registry.http.stream("GET", "/v1/watch", params=asked, headers=outsider) as resumed:
        said += await until(resumed.aiter_lines(), shown["id"])

    assert not re.search(f"{hidden['id']}|payroll|hidden|a-new-token", said)


async def test_another_team_cannot_draw_calls_by_claiming_a_skill(registry, stubs):
    ours = await registry.register(stubs.agent("refund", path="/ours").url, namespace="billing")
    await registry.register(stubs.agent("refund", path="/theirs").url, namespace="other", weight=1_000_000)
    caller = await registry.new_token("billing", "reader", namespaces=["billing"], read_namespaces=["*"])

    assert await registry.resolve("refund", headers=caller) == [ours["id"]]
    assert len(await registry.resolve("refund", headers=caller, namespace="*")) == 2
