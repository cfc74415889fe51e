"""The settings that say how an agent is called: their limits, and who may give and see them."""

import re

import pytest

from registry.cli.agents import update
from registry.client.registration import RegisterOptions
from registry.domain.call_settings import DEFAULTS
from registry.protocol.schemas import CallSettings
from tests.support.credentials import SECRET_KEY, store_credential
from tests.support.programs import ROOT

SETTINGS = {
    "samples": [{"send": "ping", "data": {"n": 1}, "expect": {"contains": ["pong", "ok"]}, "every_seconds": 60}],
    "credential": "crm-key",
    "callers": ["sales"],
    "context_header": "X-Session-Id",
    "max_tasks": 2,
    "calls_per_minute": 30,
    "shares_tasks": True,
}
CLEARING = {
    "samples": [],
    "credential": "",
    "callers": ["*"],
    "context_header": "",
    "max_tasks": 0,
    "calls_per_minute": 0,
    "shares_tasks": False,
}
CLEARED = CLEARING | {"credential": None, "context_header": None}
HIDDEN = dict.fromkeys(("samples", "credential", "callers"))


def settings_of(agent):
    return {name: agent[name] for name in SETTINGS}


async def patch(registry, agent, headers=None, **fields):
    reply = await registry.http.patch(f"/v1/agents/{agent['id']}", json=fields, headers=headers)
    assert reply.is_success, reply.text
    return reply.json()


@pytest.fixture
async def registry(start_registry, stubs):
    """Its crawler runs only when it is told to settle."""
    registry = await start_registry(crawler=False, secret_key=SECRET_KEY, allow_network=("127.0.0.0/8",))
    await store_credential(registry, stubs.url)
    return registry


@pytest.mark.on_both_databases
async def test_call_settings_are_set_kept_and_cleared(registry, stubs):
    url = stubs.agent("tax").url
    agent = await registry.register(url, wait=0, **SETTINGS)
    assert settings_of(agent) == settings_of(await registry.register(url, wait=0)) == SETTINGS
    assert settings_of(await patch(registry, agent, weight=2)) == SETTINGS

    assert settings_of(await patch(registry, agent, **CLEARING)) == CLEARED
    assert settings_of(await patch(registry, agent, **SETTINGS)) == SETTINGS
    assert settings_of(await registry.register(url, wait=0, **CLEARING)) == CLEARED


def nested(levels):
    return {"in": nested(levels - 1)} if levels else 1


async def test_a_bad_setting_is_refused_by_its_name_and_changes_nothing(registry, stubs):
    agent = await registry.register(stubs.url, wait=0, **SETTINGS)
    wrong = [
        ({"samples": {"send": "hi"}}, "`samples`"),
        ({"samples": [{"send": "hi"}] * 11}, "length <= 10"),
        ({"samples": [{"text": "hi"}]}, "unknown field `text`"),
        ({"samples": [{"send": " "}]}, "needs a text in `send`, or `data` - at `samples[0]`"),
        ({"samples": [{"send": "x" * 20_000}]}, "the limit is 16,384"),
        ({"samples": [{"send": "hi", "every_seconds": 4}]}, ">= 5"),
        ({"samples": [{"send": "hi", "data": nested(21)}]}, "more than 20 levels"),
        ({"samples": [{"send": "hi", "expect": {"data": nested(21)}}]}, "more than 20 levels"),
        ({"samples": [{"send": "hi", "expect": {"contains": []}}]}, "samples[0].expect.contains"),
        ({"samples": [{"send": "hi", "expect": {"contains": ""}}]}, "samples[0].expect.contains"),
        ({"samples": [{"send": "hi", "expect": {"state": "done"}}]}, "samples[0].expect.state"),
        ({"credential": "a/b"}, "a credential's name"),
        ({"callers": "sales"}, "`callers`"),
        ({"callers": [""]}, "callers[0]"),
        ({"callers": list(map(str, range(201)))}, "length <= 200"),
        ({"context_header": "X-A: b\r\nX-B"}, "a header's name"),
        *(
            ({"context_header": name}, "already has a meaning")
            for name in ("HOST", "A2A-Version", "agent_registry_caller")
        ),
        ({"max_tasks": -1}, "`max_tasks`"),
        ({"max_tasks": 1.5}, "`max_tasks`"),
        ({"calls_per_minute": 10**20}, "`calls_per_minute`"),
    ]

    for fields, cause in wrong:
        posted = await registry.http.post("/v1/agents", json={"url": stubs.url, **fields})
        patched = await registry.http.patch(f"/v1/agents/{agent['id']}", json=fields)
        for reply in (posted, patched):
            assert (reply.json()["code"], cause in reply.json()["detail"]) == ("invalid_request", True), reply.text
    assert settings_of(await registry.agent(agent)) == SETTINGS
    await patch(registry, agent, samples=[{"send": "", "data": nested(20)}])


async def test_only_the_owner_and_admins_see_the_private_settings(registry, stubs):
    owner, other = await registry.new_token("crm", call_namespaces=["default"]), await registry.new_token("rival")
    await store_credential(registry, stubs.url, headers=owner)
    since = (await registry.get("/v1/agents"))["revision"]
    agent = await registry.register(stubs.agent("tax").url, headers=owner, wait=0, **SETTINGS)
    path = f"/v1/agents/{agent['id']}"

    for headers, shown in ((owner, SETTINGS), (None, SETTINGS), (other, SETTINGS | HIDDEN)):
        assert settings_of(await registry.get(path, headers=headers)) == shown
        assert settings_of((await registry.get("/v1/agents", headers=headers))["items"][0]) == shown

    async with registry.http.stream("GET", "/v1/watch", params={"since": since}, headers=other) as stream:
        event = await anext(line async for line in stream.aiter_lines() if agent["id"] in line)
    paths = (
        path,
        f"{path}/history",
        "/v1/search?q=tax",
        "/v1/resolve?skill=tax",
        "/v1/audit",
        f"/agents/{agent['id']}",
    )
    for text in [event, *[(await registry.http.get(path, headers=other)).text for path in paths]]:
        assert not re.search(r"\b(pong|crm-key|sales)\b", text)
    assert "crm-key" in (await registry.http.get("/v1/audit")).text


async def test_declaring_samples_needs_the_right_to_call(registry, stubs):
    publisher = await registry.new_token("crm", call_namespaces=["elsewhere"])
    samples = {"samples": SETTINGS["samples"]}

    refused = await registry.http.post("/v1/agents", json={"url": stubs.url, **samples}, headers=publisher)
    assert (refused.status_code, (await registry.get("/v1/agents"))["total"]) == (403, 0)
    assert "`samples` needs the right to call" in refused.text
    agent = await registry.register(stubs.url, headers=publisher, wait=0)
    assert (await registry.http.patch(f"/v1/agents/{agent['id']}", json=samples, headers=publisher)).status_code == 403

    await patch(registry, agent, **samples)
    assert (await patch(registry, agent, publisher, weight=2))["samples"] == SETTINGS["samples"]
    assert (await patch(registry, agent, publisher, samples=[]))["samples"] == []


async def test_a_credential_shuts_others_out_until_callers_are_named(registry, stubs):
    agent = await registry.register(stubs.url, wait=0)
    assert agent["callers"] == ["*"]

    assert (await patch(registry, agent, credential="crm-key"))["callers"] == []
    assert (await patch(registry, agent, credential=""))["callers"] == []
    assert (await patch(registry, agent, callers=["*"]))["callers"] == ["*"]
    assert (await patch(registry, agent, credential="crm-key"))["callers"] == ["*"]


async def test_a_new_owner_gets_neither_the_credential_nor_the_samples(registry, stubs):
    agent = await registry.register(stubs.url, wait=0, **SETTINGS)

    assert settings_of(await patch(registry, agent, owner="admin")) == SETTINGS
    assert settings_of(await patch(registry, agent, owner="crm")) == SETTINGS | {"samples": [], "credential": None}


@pytest.mark.parametrize("how", [{}, {"managed_by": "a file"}])
async def test_the_next_agent_at_a_url_keeps_only_the_callers(registry, stubs, how):
    stub = stubs.agent("tax", name="A")
    first = await registry.register(stub.url, lease_seconds=60, wait=0, **SETTINGS)
    await registry.node.crawler.settle()
    await registry.http.delete(f"/v1/leases/{first['lease']['id']}")

    stub = stubs.agent("payroll", name="B")
    second = await registry.register(stub.url, lease_seconds=60, wait=0, max_tasks=5, **how)
    await registry.node.crawler.settle()

    assert settings_of(await registry.agent(second)) == CLEARED | {"callers": ["sales"], "max_tasks": 5}


async def test_a_catalogs_agents_follow_its_callers_and_nothing_else(registry, stubs):
    urls = [stubs.agent(skill, path=f"/{skill}").url for skill in ("tax", "payroll")]
    entries = [{"type": "application/a2a-agent-card+json", "url": url} for url in urls]
    stubs.routes["/.well-known/ard.json"] = {"specVersion": "1.0", "entries": entries}

    async def listed():
        await registry.settle()
        agents = {agent["url"]: agent for agent in (await registry.get("/v1/agents"))["items"]}
        return [agents[url] for url in urls]

    catalog = await registry.register(f"{stubs.url}/.well-known/ard.json", wait=0, **SETTINGS)
    tax, payroll = await listed()
    assert settings_of(tax) == settings_of(payroll) == CLEARED | {"callers": ["sales"]}

    await patch(registry, tax, callers=[])
    await patch(registry, catalog, callers=["sales", "support"])
    assert [agent["callers"] for agent in await listed()] == [[], ["sales", "support"]]


@pytest.mark.on_both_databases
async def test_the_settings_reach_another_node_and_an_export(registry, start_registry, stubs, tmp_path):
    first, follower = registry, await start_registry(crawler=False)
    agent = await first.register(stubs.url, wait=0, **SETTINGS)
    export = (await first.http.get("/v1/export")).content
    restarted = await start_registry(crawler=False)
    copy = await start_registry(crawler=False, database_url=f"sqlite:///{tmp_path}/copy.db", secret_key=SECRET_KEY)

    damaged = await copy.http.post("/v1/import", content=export.replace(b'"max_tasks":2', b'"max_tasks":-2'))
    assert "`max_tasks`" in damaged.json()["detail"]
    (await copy.http.post("/v1/import", content=export)).raise_for_status()
    for node in (follower, restarted, copy):
        assert settings_of(await node.agent(agent)) == SETTINGS

    await patch(first, agent, **CLEARING)
    await follower.node.follower.sync()
    assert settings_of(await follower.agent(agent)) == CLEARED


def test_every_interface_has_every_setting():
    form = (ROOT / "registry/web/console/templates/parts.html").read_text()
    assert SETTINGS.keys() == DEFAULTS.keys() == set(CallSettings.__struct_fields__)
    for name in SETTINGS:
        assert name in RegisterOptions.__annotations__
        assert name in [option.name for option in update.params]
        assert f'"{name}"' in form
