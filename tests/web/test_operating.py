"""Logs, metrics, CORS and a proxy's path prefix."""

import json
import logging

import httpx
import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from registry.server.logs import TextFormatter
from tests.support.access import NOBODY, bearer
from tests.support.processes import RegistryProcess, wait_until


def samples(text):
    """Each series' value, by its name and its labels' values."""
    families = text_string_to_metric_families(text)
    return {(it.name, *it.labels.values()): it.value for family in families for it in family.samples}


async def test_the_metrics_count_the_agents_that_are_stale(registry, stubs):
    stub = stubs.agent("tax")
    agent = await registry.register(stub.url)

    for card, count in (({"name": None}, 1), (stub.card, 0)):
        stub.serve_card(card)
        await registry.refresh(agent)
        assert f"agent_registry_stale_agents {count}" in (await registry.http.get("/metrics")).text


async def test_metrics_show_the_fleet_the_lags_and_the_request_times(registry, stubs):
    await registry.register(stubs.agent("echo").url)
    await registry.register(f"{stubs.url}/nothing")
    for skill in ("echo", "echo", "unknown"):
        await registry.resolve(skill)
    await registry.http.get("/no/such/route")

    scrape = await registry.http.get("/metrics")

    values = samples(scrape.text)
    assert scrape.headers["Content-Type"].startswith("text/plain; version=")
    assert scrape.headers["Content-Type"].count("charset") == 1
    assert [values["agent_registry_agents", status] for status in ("live", "invalid", "down")] == [1, 1, 0]
    assert {("agent_registry_crawl_lag_seconds",), ("agent_registry_follower_lag_seconds",)} <= values.keys()
    counts = {key[2:]: value for key, value in values.items() if key[0] == "agent_registry_request_seconds_count"}
    assert (counts["/v1/resolve", "200"], counts["/v1/resolve", "404"]) == (2, 1)
    assert "/no/such/route" not in scrape.text


def test_with_workers_each_scrape_counts_for_all_and_no_log_line_holds_a_secret(postgres, tmp_path):
    url = postgres.create_database()
    flags = ("--workers", 2, "--log-level", "debug", "--no-crawler", "--outbound-proxy", "http://u:hush-1@proxy.test")
    with RegistryProcess(tmp_path, *flags, database_url=url) as registry:
        wait_until(lambda: registry.log.count('"ready"') == 2, timeout=90)
        one, other = (it for it in psutil.Process(registry.pid).children() if "spawn_main" in str(it.cmdline()))
        for resting in (one, other, other):
            resting.suspend()  # so that the request goes to the other worker
            wait_until(lambda: resting.status() == psutil.STATUS_STOPPED, interval=0.005)  # noqa: B023
            httpx.get(f"{registry.url}/healthz", timeout=60, trust_env=False)
            resting.resume()
        scraped = samples(registry.http.get("/metrics").text)
        counts = {key[-1]: value for key, value in scraped.items() if key[0].endswith("_count") and "/healthz" in key}
        assert counts == {str(one.pid): 2, str(other.pid): 1}

        secret = registry.http.post("/v1/tokens", json={"name": "a\u2028team", "role": "publisher"}).json()["token"]
        registry.http.post("/v1/agents", json={"url": "http://u:hush-2@agent.test"}, headers=bearer(secret))
        registry.http.post("/v1/agents", json={"url": "http://agent.test/?key=hush-3"}, headers=bearer(secret))
        registry.http.get("/v1/agents", headers=bearer("areg_hush-4"))
        registry.http.get("/v1/agents/hush-5?token=hush-6")
        registry.http.get("/sign-in?link=hush-7")
        refusal = registry.http.get("/v1/tokens", headers=bearer(secret) | {"X-Request-ID": "trace-1"})
        wait_until(lambda: "trace-1" in registry.log)

        lines = [json.loads(line) for line in registry.log.splitlines()]
        [line] = [line for line in lines if line.get("request_id") == refusal.headers["X-Request-ID"]]
        assert (line["route"], line["status"], line["actor"][:6]) == ("/v1/tokens", 403, "a\u2028team")
        for hidden in ("hush-", secret, registry.token, httpx.URL(url).password):
            assert hidden not in registry.log


def test_text_in_a_log_line_starts_no_line_and_steers_no_terminal():
    record = logging.makeLogRecord({"msg": "a\nb\x1b[2J", "levelname": "INFO", "reason": "c\r\nd\x9b"})

    assert TextFormatter().format(record).isprintable()


async def test_only_pages_of_the_named_origins_may_call(start_registry, stubs):
    registry = await start_registry(cors_origin=("https://app.test/",))
    closed = await start_registry(crawler=False)
    await registry.register(stubs.agent("echo").url)
    asking = NOBODY | {"Access-Control-Request-Method": "PATCH", "Access-Control-Request-Headers": "authorization"}

    async def allowed(node, origin):
        replies = [
            await node.http.options("/v1/agents/1", headers=asking | {"Origin": origin}),
            await node.http.get("/v1/resolve?skill=echo", headers={"Origin": origin}),
            await node.http.get("/v1/resolve?skill=unknown", headers={"Origin": origin}),
            await node.http.get("/v1/agents", headers=NOBODY | {"Origin": origin}),
        ]
        async with node.http.stream("GET", "/v1/watch", headers={"Origin": origin}) as stream:
            replies.append(stream)
        assert not any("Access-Control-Allow-Credentials" in it.headers for it in replies)
        return [it.headers.get("Access-Control-Allow-Origin") for it in replies]

    assert await allowed(registry, "https://app.test") == ["https://app.test"] * 5
    for stranger in ("https://app.test.evil.test", "https://appxtest", "http://app.test", "null"):
        assert await allowed(registry, stranger) == [None] * 5
    assert await allowed(closed, "https://app.test") == [None] * 5


async def test_a_path_prefix_works_whether_the_proxy_strips_it_or_not(start_registry, stubs):
    registry = await start_registry(public_url="https://corp.test/tools/agents/")
    agent = await registry.register(stubs.agent("echo").url)

    for prefix in ("", "/tools/agents"):
        assert (await registry.get(f"{prefix}/v1/agents/{agent['id']}"))["id"] == agent["id"]
        assert (await registry.get(f"{prefix}/v1/resolve", skill="echo"))["matches"]
        assert (await registry.get(f"{prefix}/openapi.json"))["servers"] == [{"url": "/tools/agents"}]
    assert (await registry.http.get("/tools/agentsv1/agents")).status_code == 404


@pytest.mark.parametrize("left_on", ["", "/registry"])
async def test_a_path_prefix_may_begin_as_a_route_does(start_registry, stubs, left_on):
    registry, stub = await start_registry(public_url="https://corp.test/registry"), stubs.agent("echo")
    page = {"Accept": "text/html"}

    assert (await registry.http.post(f"{left_on}/registry/register", json=stub.card | {"url": stub.url})).is_success
    await registry.settle()

    [agent] = (await registry.get(f"{left_on}/v1/agents"))["items"]
    assert len(await registry.get(f"{left_on}/registry/agents")) == 1
    assert (await registry.get(f"{left_on}/registry/agents/{stub.url}"))["name"] == "Stub"
    for path in ("/", "/register", f"/agents/{agent['id']}"):
        assert (await registry.http.get(left_on + path, headers=page)).text.startswith("<!doctype html>")


async def test_head_is_answered_as_get_by_health_checks_and_cards(registry, stubs):
    agent = await registry.register(stubs.agent("echo").url)

    for path in ("/healthz", "/readyz", "/.well-known/agent-card.json", f"/v1/agents/{agent['id']}/card"):
        head, get = await registry.http.head(path), await registry.http.get(path)
        assert (head.status_code, head.content) == (200, b"")
        assert head.headers["Content-Length"] == get.headers["Content-Length"]


async def test_metrics_count_a_clean_stop_apart_and_no_catalog(registry, stubs):
    stubs.routes["/catalog.json"] = {"specVersion": "1.0", "entries": []}
    await registry.register(f"{stubs.url}/catalog.json")
    agent = await registry.register(stubs.agent("echo").url, lease_seconds=60)
    await registry.http.delete(f"/v1/leases/{agent['lease']['id']}")

    found = samples((await registry.http.get("/metrics")).text)

    assert [found["agent_registry_agents", it] for it in ("live", "down", "stopped")] == [0, 0, 1]
