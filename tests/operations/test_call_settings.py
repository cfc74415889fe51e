"""The settings that say how an agent is called: their limits, and who may give and see them."""

import pytest

from tests.support.credentials import SECRET_KEY, store_credential

SETTINGS = {
    "samples": [{"send": "ping", "data": {"n": 1}, "expect": {"contains": ["pong", "ok"]}, "every_seconds": 60}],
    "credential": "crm-key",
    "callers": ["sales"],
    "context_header": "X-Session-Id",
    "max_tasks": 2,
    "calls_per_minute": 30,
}
CLEARING = {
    "samples": [],
    "credential": "",
    "callers": ["*"],
    "context_header": "",
    "max_tasks": 0,
    "calls_per_minute": 0,
}
CLEARED = CLEARING | {"credential": None, "context_header": None}
HIDDEN = dict.fromkeys(("samples", "credential", "callers"))


def settings_of(agent):
    return {name: agent[name] for name in SETTINGS}


async def patch(registry, agent, headers=None, **fields):
    reply = await registry.http.patch(f"/v1/agents/{agent['id']}", json=fields, headers=headers)
    assert reply.is_success, reply.text
    return reply.json()


@pytest.mark.on_both_databases
async def test_call_settings_are_set_kept_and_cleared(start_registry, stubs):
    registry = await start_registry(secret_key=SECRET_KEY)
    await store_credential(registry)
    url = stubs.agent("tax").url
    agent = await registry.register(url, wait=0, **SETTINGS)
    assert settings_of(agent) == settings_of(await registry.register(url, wait=0)) == SETTINGS
    assert settings_of(await patch(registry, agent, weight=2)) == SETTINGS

    assert settings_of(await patch(registry, agent, **CLEARING)) == CLEARED
    assert settings_of(await patch(registry, agent, **SETTINGS)) == SETTINGS
    assert settings_of(await registry.register(url, wait=0, **CLEARING)) == CLEARED
