import itertools
import time

import httpx
import pytest

from registry import DiscoveryClient
from tests.server.traffic import resolved, until_resolved
from tests.support.postgres import Postgres
from tests.support.processes import free_port, wait_until


@pytest.fixture
def cluster(stack):
    return stack.enter_context(Postgres())


def is_stale(node):
    return node.http.get("/v1/agents", params={"limit": 1}).json()["stale"]


def all_urls(node):
    urls, page = set(), {"next_cursor": None}
    while True:
        cursor = {"cursor": page["next_cursor"]} if page["next_cursor"] else {}
        page = node.http.get("/v1/agents", params={"limit": 500, **cursor}).json()
        urls |= {agent["url"] for agent in page["items"]}
        if not page["next_cursor"]:
            return urls


def test_no_acknowledged_write_is_lost_when_postgres_and_the_registry_are_killed(cluster, start_node, threads):
    url, nobody = cluster.create_database(), f"http://127.0.0.1:{free_port()}"
    writer, other = (start_node(url, "--no-crawler", wait=False) for _ in range(2))
    writer.wait_ready(), other.wait_ready()
    acknowledged, numbers = set(), itertools.count()

    def register_until_refused():
        with pytest.raises(httpx.HTTPError):
            while True:
                reply = writer.http.post("/v1/agents", json={"url": f"{nobody}/{next(numbers)}"})
                acknowledged.add(reply.raise_for_status().json()["url"])

    registering = [threads.submit(register_until_refused) for _ in range(8)]
    wait_until(lambda: len(acknowledged) > 200)
    other.freeze()  # so that it has some catching up to do
    wait_until(lambda: len(acknowledged) > 400)
    cluster.kill()
    writer.kill()
    for future in registering:
        future.result()
    other.thaw()
    cluster.start()

    wait_until(lambda: acknowledged <= all_urls(other))
    assert all_urls(writer.start()) >= acknowledged


@pytest.mark.parametrize(("fail", "recover"), [("kill", "start"), ("freeze", "thaw")])
def test_an_outage_longer_than_a_lease_takes_no_agent_down(cluster, start_node, start_agent, fail, recover):
    agent = start_agent(wait=False)
    node = start_node(cluster.create_database())
    with DiscoveryClient(node.url, node.token) as discovery, discovery.register(agent.url, lease_seconds=5) as lease:
        until_resolved(node, "Echo")
        revision = node.http.get("/v1/agents").json()["revision"]

        getattr(cluster, fail)()
        lapse_time = time.monotonic() + 6
        wait_until(lambda: is_stale(node))
        refusal = node.http.post("/v1/agents", json={"url": f"{agent.url}/other"})
        assert (refusal.status_code, refusal.headers["retry-after"]) == (503, "1")
        assert node.http.get("/v1/resolve?skill=echo").json()["stale"]
        time.sleep(max(0, lapse_time - time.monotonic()))
        assert resolved(node) == ["Echo"]

        getattr(cluster, recover)()
        wait_until(lambda: not is_stale(node) and lease.status == "live")
        time.sleep(1)  # a sweep's turn
        assert node.http.get("/v1/agents").json()["revision"] == revision
    assert "Traceback" not in node.log
