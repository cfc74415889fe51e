"""Uses every request of the released client, which decodes each reply strictly. Its argument is an agent's URL."""

import sys
from contextlib import suppress

import registry
from registry import DiscoveryClient, NoLiveAgent, UnknownSkill
from registry.client.api import AgentPatch, AgentRegistration, RegistryApi, TokenRequest, every

assert "released-" in registry.__file__

with DiscoveryClient() as discovery, RegistryApi() as api:
    revision = api.agents().revision
    with discovery.register(sys.argv[1], weight=3, labels={"zone": "a"}, shutdown_grace=0) as registration:
        registration.wait_live(60)
        assert discovery.resolve("tax").agent_id == registration.agent_id
        assert discovery.resolve(q="tax").weight == 3
        assert discovery.search("tax")[0].agent_id == registration.agent_id
    for change in discovery.watch(since=revision):
        if change.agent.status == "down":
            break
    for skill, refusal in (("tax", NoLiveAgent), ("taxes", UnknownSkill)):
        with suppress(refusal):
            sys.exit(f"{api.resolve(skill)} is no {refusal}")

    agent = api.register(AgentRegistration(sys.argv[1]), wait=60)
    assert api.update(agent.id, AgentPatch(draining=True)).status == api.refresh(agent.id, wait=60).status == "draining"
    assert api.check(api.published_card(agent.id)).card["name"] == api.card(agent.id)["name"]
    api.suspect(agent.id)
    api.revoke_token(api.create_token(TokenRequest("team", "reader")).id)
    for listed in every(api.agents):
        assert api.agent(listed.id).id == listed.id and (api.history(listed.id).items or listed.status == "pending")
    assert all(list(every(method)) for method in (api.skills, api.tags, api.tokens, api.audit))
    api.remove(agent.id)
print("It all worked.")
