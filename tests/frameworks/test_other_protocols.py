"""Every real client against two nodes on one Postgres, behind nginx with another host name and a path prefix."""

import asyncio
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest

from registry import DiscoveryClient
from registry.cards import parse_card
from registry.settings import Settings
from tests.support.environments import environment
from tests.support.nginx import Nginx
from tests.support.processes import HttpProcess, RegistryProcess, free_port, wait_until
from tests.web.interop.clients import ask_over_a2a, bearer, hf_discover_navigate, hf_discover_search, mcp_client

NEED = "weather forecast"


@pytest.fixture(scope="module")
def cluster(postgres, tmp_path_factory):
    """The proxy takes the nodes in turn, and sends them the Host `nodes`."""
    port = free_port()
    url, database_url = f"http://127.0.0.1:{port}/discovery", postgres.create_database(template=postgres.template)
    flags = ("--public-url", url, "--check-interval", 0.3, "--log-level", "debug", "--allow-network", "127.0.0.1/32")
    with ExitStack() as stack:
        starting = (
            RegistryProcess(tmp_path_factory.mktemp("node"), *flags, database_url=database_url, wait=False)
            for _ in range(2)
        )
        nodes = [node.wait_ready() for node in list(map(stack.enter_context, starting))]
        upstream = "".join(f"server 127.0.0.1:{node.port};" for node in nodes)
        route = "location /discovery/ { proxy_pass http://nodes/; }"
        stack.enter_context(Nginx(route, f"upstream nodes {{ {upstream} }}", port=port))
        token = nodes[0].http.post("/v1/tokens", json={"name": "team", "role": "publisher"}).json()["token"]
        http = stack.enter_context(httpx.Client(base_url=url, headers=bearer(token), trust_env=False))
        yield SimpleNamespace(url=url, token=token, http=http, nodes=nodes)


def live_on_every_node(cluster, count):
    wait_until(lambda: all(it.http.get("/v1/agents?status=live").json()["total"] == count for it in cluster.nodes))


async def urls_by_protocol(cluster):
    url, token, http = cluster.url, cluster.token, cluster.http
    searching = asyncio.create_task(asyncio.to_thread(hf_discover_search, url, token, NEED))
    async with mcp_client(url, bearer(token)) as mcp:
        resolved = await mcp.call_tool("resolve_skill", {"skill": "Get Weather"})
        searched = await mcp.call_tool("search_agents", {"query": NEED})
    _, data = await ask_over_a2a(url, bearer(token), NEED)
    entries = {
        "ard search": await searching,
        "ard list": http.get("/ard/agents").json()["items"],
        "ard catalog": http.get("/.well-known/ard.json").json()["entries"][2:],
    }
    agents = {
        "python-a2a": http.get("/registry/agents").json(),
        "mcp resolve": [] if resolved.is_error else resolved.structured_content["agents"],
        "mcp search": searched.structured_content["agents"],
        "a2a": data["agents"],
    }
    found = {name: [entry["metadata"]["endpoint"] for entry in listed] for name, listed in entries.items()}
    return found | {name: [agent["url"] for agent in listed] for name, listed in agents.items()}


async def test_a_python_a2a_agent_is_found_through_every_protocol_until_it_dies(cluster):
    port, registry_url = free_port(), cluster.url.replace("//", f"//token:{cluster.token}@")
    command = [environment("python-a2a"), Path(__file__).with_name("python_a2a_user.py"), port, registry_url]
    with HttpProcess(command, port=port, ready_path="/do/runs") as agent:

        def do(command):
            return agent.http.get(f"/do/{command}").json()

        live_on_every_node(cluster, 1)
        found = await urls_by_protocol(cluster)
        assert found == {protocol: [agent.url] for protocol in found}
        assert [skill["name"] for card in do("discover") for skill in card["skills"]] == ["Get Weather"]
        assert cluster.http.get(f"/registry/agents/{agent.url}").json()["name"] == "Weather"
        report = hf_discover_navigate(cluster.url, cluster.token, NEED)
        assert [resource["status"] for resource in report["discovered"]] == ["ok", "ok"]
        assert [result["displayName"] for result in report["results"]] == ["Weather"]
        assert do("runs") == 0

        assert do("ask") == ["Sunny in Oslo"]
        with DiscoveryClient(cluster.url, token=cluster.token) as discovery:
            assert discovery.call("get_weather", "Rome").text == "Sunny in Rome"

        outcomes = [do(it)[0]["success"] for it in ("heartbeat", "heartbeat", "unregister", "heartbeat", "heartbeat")]
        assert outcomes == [True, True, True, False, False]
        live_on_every_node(cluster, 0)
        assert do("discover") == []
        assert do("register")[0]["success"]
        live_on_every_node(cluster, 1)

        agent.kill()
        live_on_every_node(cluster, 0)
        assert await urls_by_protocol(cluster) == {protocol: [] for protocol in found}

    for node in cluster.nodes:
        assert '"route": "/mcp"' in node.log
        assert cluster.token not in node.log
        assert "Traceback" not in node.log


async def test_an_mcp_session_of_the_older_kind_goes_on_across_nodes(cluster):
    async with mcp_client(cluster.url, bearer(cluster.token), mode="legacy") as mcp:
        for _ in cluster.nodes:
            assert len((await mcp.list_tools()).tools) == 3


def test_the_card_and_the_catalog_name_the_public_url_and_are_the_same_on_every_node(cluster):
    card = parse_card(cluster.http.get("/.well-known/agent-card.json").content, Settings()).card
    assert {interface.url for interface in card.interfaces} == {f"{cluster.url}/a2a"}

    catalog = cluster.http.get("/.well-known/ard.json")
    assert catalog.json()["entries"][0]["url"] == f"{cluster.url}/ard"
    for node in cluster.nodes:
        unchanged = {"If-None-Match": catalog.headers["ETag"]}
        assert node.http.get("/discovery/.well-known/ard.json", headers=unchanged).status_code == 304
