import json

import pytest

from registry import ConfigurationError, DiscoveryClient, InvalidRequest, NotFound, RegistryUnavailable, Unauthorized
from registry.client.api import RegistryApi, every
from registry.client.location import Location, RegistryNode
from registry.local import DEFAULT_URL, LocalRegistry, announce
from registry.protocol.schemas import AgentPatch, TokenRequest
from tests.support.processes import free_port


def test_agent_is_read_changed_and_removed(api, new_agent, skill):
    agent = new_agent(tags=[skill])

    assert api.update(agent.id, AgentPatch(weight=5)).weight == api.agent(agent.id).weight == 5
    assert api.card(agent.id)["name"] == json.loads(api.published_card(agent.id))["name"] == "Echo"
    assert api.check(api.published_card(agent.id)).valid
    assert api.refresh(agent.id, wait=30).status == "live"
    assert "card" in {entry.kind for entry in every(api.history, agent.id)}
    assert [summary.id for summary in api.skills(tag=skill).items] == [skill]
    assert {summary.tag for summary in api.tags(skill=skill).items} == {"test", skill}
    assert api.resolve(skill).matches[0].agent_id == api.search(skill).items[0].agent_id == agent.id
    api.suspect(agent.id)
    api.remove(agent.id)
    with pytest.raises(NotFound):
        api.agent(agent.id)
    assert agent.id in {entry.subject for entry in every(api.audit)}


def test_every_page_is_read(api, new_agent, skill):
    ids = {new_agent().id for _ in range(3)}

    assert {agent.id for agent in every(api.agents, skill=skill, limit=2, status=None)} == ids


def test_token_works_until_it_is_revoked(api, server, skill):
    token = api.create_token(TokenRequest(name=skill, role="reader"))
    with RegistryApi(f"http://token:{token.token}@127.0.0.1:{server.port}") as reader:
        assert reader.agents(skill=skill).total == 0
        assert token.id in {listed.id for listed in every(api.tokens)}
        api.revoke_token(token.id)
        with pytest.raises(Unauthorized):
            reader.agents()


def test_id_stays_inside_its_path(api):
    with pytest.raises(NotFound):
        api.agent("x?limit=1#")
    for not_an_id in ("", ".."):
        with pytest.raises(InvalidRequest):
            api.remove(not_an_id)


def test_each_node_that_fails_is_named_without_its_secret(new_agent):
    nobody, no_registry = f"127.0.0.1:{free_port()}", new_agent(register=False).url

    with (
        RegistryApi(f"http://token:hunter2@{nobody}, {no_registry}") as api,
        pytest.raises(RegistryUnavailable) as failed,
    ):
        api.agents()

    assert f"http://{nobody} (connection refused) or {no_registry} (HTTP 404" in str(failed.value)
    assert "agent-registry serve" in str(failed.value)
    assert "hunter2" not in str(failed.value)


def test_arguments_come_before_the_environment_and_that_before_the_data_folder(monkeypatch, tmp_path):
    assert Location().nodes() == [RegistryNode(DEFAULT_URL, None)]
    announce(tmp_path, LocalRegistry("http://127.0.0.1:8500", "local"))
    assert Location().nodes() == [RegistryNode("http://127.0.0.1:8500", "local")]

    monkeypatch.setenv("AGENT_REGISTRY_URL", "https://a.example/registry/, http://localhost:8500,")
    assert Location().nodes() == [
        RegistryNode("https://a.example/registry", None),
        RegistryNode("http://localhost:8500", "local"),
    ]

    monkeypatch.setenv("AGENT_REGISTRY_TOKEN", "pasted\r\n")
    assert {node.token for node in Location().nodes()} == {"pasted"}
    assert Location(["https://b.example"], "given").nodes() == [RegistryNode("https://b.example", "given")]


def test_local_registry_that_starts_later_is_found(server, tmp_path, skill):
    announce(tmp_path, LocalRegistry(f"http://127.0.0.1:{free_port()}", "old"))
    with RegistryApi() as api:
        with pytest.raises(RegistryUnavailable):
            api.agents()
        announce(tmp_path, LocalRegistry(server.url, server.token))
        assert api.agents(skill=skill).total == 0


@pytest.mark.parametrize(("name", "scheme"), [("http_proxy", "http"), ("all_proxy", "socks5")])
def test_proxy_variables_do_not_divert_loopback(server, monkeypatch, skill, name, scheme):
    monkeypatch.setenv(name, f"{scheme}://127.0.0.1:{free_port()}")
    monkeypatch.setenv("no_proxy", "")

    with RegistryApi(server.url, token=server.token) as api:
        assert api.agents(skill=skill).total == 0


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"url": "localhost:8420"}, "http://127.0.0.1:8420"),
        ({"url": "http://[broken"}, "not a registry's URL"),
        ({"token": "“curly”"}, "Copy it again"),
        ({"credentials": {"agents.example": "x"}}, "owner:payments"),
        ({"credentials": {"https://agents.example/tax": "x"}}, "no path"),
        ({"credentials": {"owner:tax": {"X-Key": "a\r\nb"}}}, "no header can carry"),
        ({"credentials": {"owner:tax": None}}, "token or a dict"),
        ({"credentials": {"owner:tax": " "}}, "token or a dict"),
        ({"credentials": {"owner:tax": {"X-Key": None}}}, "token or a dict"),
        ({"credentials": {"owner:tax": {"X Key": "a"}}}, "no header can carry"),
        ({"credentials": {"https://xn--": "x"}}, "Name an origin"),
        ({"url": "http://xn--"}, "not a registry's URL"),
        ({"url": "http://registry..example"}, "not a registry's URL"),
    ],
)
def test_bad_setting_is_named_when_the_client_is_made(options, complaint):
    with pytest.raises(ConfigurationError, match=complaint):
        DiscoveryClient(**options)


@pytest.mark.parametrize(
    ("name", "value"), [("all_proxy", "socks://127.0.0.1"), ("no_proxy", "[::1]"), ("SSL_CERT_FILE", "missing.pem")]
)
def test_a_variable_that_httpx_cannot_use_is_named(monkeypatch, name, value):
    monkeypatch.setenv(name, value)

    with pytest.raises(ConfigurationError, match=name.upper()):
        RegistryApi("https://127.0.0.1")
