"""Real processes on Postgres. How soon each fault is seen is measured in benchmarks/."""

import pytest

from registry import DiscoveryClient
from tests.server.traffic import SteadyCaller, resolved, until_resolved
from tests.support.nginx import Nginx
from tests.support.processes import free_port, wait_until

pytestmark = pytest.mark.on_postgres


def test_a_killed_or_frozen_agent_leaves_on_another_node(start_node, start_agent, database_url, postgres):
    # With no background checks, only the lease can tell.
    first, second = (start_node(database_url, "--no-crawler", wait=False) for _ in range(2))
    start_node(database_url, "--check-interval", 3600, command="crawl")
    killed, frozen = (start_agent(name=name, register=first, wait=False) for name in ("killed", "frozen"))
    until_resolved(second.wait_ready(), "killed", "frozen")
    # A new agent's heartbeats are short, and a kill between two of them drops no connection. So wait for a long one.
    in_long_heartbeat = "SELECT bool_and(expires_at - extract(epoch FROM now()) BETWEEN 6 AND 12.5) FROM leases"
    wait_until(lambda: postgres.sql(in_long_heartbeat, database_url) == "t")
    frozen.freeze()
    killed.kill()

    until_resolved(second, "frozen")
    agents = {agent["name"]: agent for agent in second.http.get("/v1/agents").json()["items"]}
    assert "refused" in agents["killed"]["reason"]

    until_resolved(second)
    frozen.thaw()
    until_resolved(second, "frozen")


def test_callers_outlive_the_registry_and_a_replica(start_node, start_agent, database_url):
    node = start_node(database_url)
    replicas = {name: start_agent(name=name, register=node, wait=False) for name in "abc"}
    until_resolved(node, *"abc")

    with DiscoveryClient(node.url, node.token) as discovery, SteadyCaller(discovery) as caller:
        caller.until_answered_by(*"abc")
        node.kill()
        replicas["c"].kill()
        caller.until_answered_by(*"ab")
        assert discovery.resolve("echo").stale

        node.start()
        assert {"a", "b"} <= set(resolved(node))
        until_resolved(node, *"ab")
        wait_until(lambda: not discovery.resolve("echo").stale)

    assert len(caller.failures) <= 1
    for agent in node.http.get("/v1/agents", params={"status": "live"}).json()["items"]:
        history = node.http.get(f"/v1/agents/{agent['id']}/history").json()["items"]
        assert [item["status"] for item in history if item["kind"] == "status"].count("live") == 1


def test_a_rolling_deploy_of_replicas_at_their_own_addresses_fails_no_call(start_node, start_agent, database_url):
    node = start_node(database_url)
    old = [start_agent(name=name, register=node, delay=0.01, wait=False) for name in ("old1", "old2")]
    until_resolved(node, "old1", "old2")

    with DiscoveryClient(node.url, node.token) as discovery, SteadyCaller(discovery) as caller:
        for number, replica in enumerate(old):
            start_agent(name=f"new{number}", register=node)
            wait_until(lambda number=number: f"new{number}" in resolved(node))
            replica.terminate()
        caller.until_answered_by("new0", "new1")

    assert caller.failures == []


def test_a_rolling_deploy_behind_one_address_fails_no_call(start_node, start_agent, database_url, stack, tmp_path):
    node, old_port, new_port = start_node(database_url), free_port(), free_port()
    servers = "".join(f"server 127.0.0.1:{port} max_fails=0;" for port in (old_port, new_port))
    drained = tmp_path / "drained"
    routes = f"if (-f {drained}) {{ proxy_pass http://127.0.0.1:{new_port}; }} proxy_pass http://replicas;"
    balancer = stack.enter_context(Nginx(f"location / {{ {routes} }}", f"upstream replicas {{ {servers} }}"))
    old = start_agent(name="old", port=old_port, public_url=balancer.url, register=node, delay=0.01)
    until_resolved(node, "old")

    with DiscoveryClient(node.url, node.token) as discovery, SteadyCaller(discovery) as caller:
        start_agent(name="new", port=new_port, public_url=balancer.url, register=node)
        wait_until(lambda: node.http.get("/v1/agents").json()["items"][0]["leases"] == 2)
        caller.until_answered_by("old", "new")
        # As in a real rollout, the balancer lets go first. A stopping server drops connections that it has yet to read.
        drained.touch()
        caller.until_answered_by("new")
        old.terminate()
        caller.until_answered_by("new")

    [agent] = node.http.get("/v1/agents").json()["items"]
    assert (caller.failures, agent["status"], agent["leases"]) == ([], "live", 1)
