"""The console in a browser, on set-ups that are too heavy for every run."""

import re
import sys
from asyncio import create_subprocess_exec, to_thread

import pytest
import trustme
from playwright.async_api import expect

from tests.call_log.parts import answering, calls, send
from tests.operations.test_single_sign_on import Issuer
from tests.support.browser import button, chromium, code, serious_findings, sign_in, watched_page
from tests.support.harness import Clock, eventually
from tests.support.nginx import Nginx
from tests.support.processes import RegistryProcess, clean_environ, free_port
from tests.support.stubs import reply
from tests.web.gateway.parts import TaskAgent

DAY = 86_400


@pytest.fixture
async def open_page(cleanup):
    browser = await cleanup.enter_async_context(chromium())
    return lambda url, **options: cleanup.enter_async_context(watched_page(browser, [url], **options))


async def test_a_jwt_signs_in_until_it_expires(start_registry, start_stubs, open_page):
    issuer = Issuer(await start_stubs())
    registry = await start_registry(oidc_issuer=issuer.url, oidc_audience="registry")
    page = await open_page(registry.url)

    await sign_in(page, registry.url, issuer.sign(namespaces=["billing"])["Authorization"])
    await page.get_by_role("link", name="Register an agent").click()
    await expect(page.get_by_label("Namespace")).to_have_attribute("placeholder", "billing")
    await page.get_by_role("link", name="Fleet").click()
    registry.clock.advance(3700)
    await expect(page.get_by_text("Your session has ended")).to_be_visible()


async def test_a_publisher_gets_a_first_agent_in_with_the_copied_lines(start_registry, open_page, tmp_path):
    registry = await start_registry(allow_network=("127.0.0.1/32",))
    token = (await registry.new_token("team"))["Authorization"].removeprefix("Bearer ")
    page = await open_page(registry.url)
    await sign_in(page, registry.url, token)

    lines = await code(page, "Host a command").text_content()
    script = f'agent-registry() {{ exec {sys.executable} -m registry "$@"; }}\n{lines}'
    host = await create_subprocess_exec(
        "bash", "-c", script, cwd=tmp_path, env=clean_environ(AGENT_REGISTRY_TOKEN=token)
    )
    try:
        await expect(page.locator("tbody tr")).to_contain_text(re.compile("Live.*hello.*team", re.DOTALL))
    finally:
        host.terminate()
        await host.wait()
    await expect(page.locator("tbody .status")).to_have_text("Stopped")


@pytest.mark.on_postgres
async def test_behind_a_tls_proxy_with_a_prefix_on_two_workers(database_url, tmp_path, cleanup, open_page):
    port, pem = free_port(), tmp_path / "server.pem"
    url = f"https://127.0.0.1:{port}/tools/registry"
    trustme.CA().issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    flags = ("--workers", 2, "--public-url", url)
    node = cleanup.enter_context(await to_thread(RegistryProcess, tmp_path, *flags, database_url=database_url))
    # nginx opens a connection for each request, so either worker may get it.
    tls = f"listen 127.0.0.1:{port} ssl; ssl_certificate {pem}; ssl_certificate_key {pem};"
    cleanup.enter_context(Nginx(f"{tls} location /tools/registry/ {{ proxy_pass {node.url}; }}"))
    agent = await cleanup.enter_async_context(TaskAgent("Echo").running())
    page = await open_page(url, ignore_https_errors=True)

    await page.goto(node.http.post("/v1/sign-in-links").json()["url"])
    await page.get_by_role("link", name="Register an agent").click()
    await page.locator("[name=url]").fill(agent.url)
    await button(page, "Register").click()
    await expect(page.locator("#standing")).to_contain_text("Live")
    for weight in "2345":
        await page.get_by_role("link", name="Settings").click()
        await page.get_by_label("Weight").fill(weight)
        await button(page, "Save").click()
        await expect(page.locator("#facts")).to_contain_text(f"Weight{weight}")

    await page.get_by_role("link", name="Try echo").click()
    await page.get_by_label("Message", exact=True).fill("hang")
    await button(page, "Send").click()
    await expect(page.locator(".turn .answer")).to_have_text("Echo: ")  # so the proxy does not hold the stream back
    agent.may_finish.set()
    await expect(page.locator(".turn")).to_contain_text("Completed")
    await page.get_by_role("region", name="Resolve").get_by_role("link", name="echo", exact=True).click()
    await expect(code(page, "Gateway URL, for any A2A client")).to_have_text(f"{url}/call/default/echo/")
    await expect(page.locator("#traffic")).to_contain_text("1 call")
    await button(page, "Sign out").click()
    await expect(page.get_by_text("You are signed out")).to_be_visible()


@pytest.mark.on_postgres
async def test_a_session_holds_on_two_nodes_behind_a_proxy_that_strips_a_prefix(
    start_registry, stubs, cleanup, open_page
):
    port = free_port()
    url = f"http://127.0.0.1:{port}/discovery"
    nodes = [await start_registry(public_url=url) for _ in range(2)]
    upstream = "".join(f"server {node.url.removeprefix('http://')};" for node in nodes)
    route = "location /discovery/ { proxy_pass http://nodes/; add_header X-Node $upstream_addr always; }"
    cleanup.enter_context(Nginx(route, f"upstream nodes {{ {upstream} }}", port=port))
    agent = await nodes[0].register(answering(stubs, 429).url)
    await send(nodes[0].http)
    await calls(nodes[0])  # which writes it
    page, answered_by = await open_page(url), set()
    page.on(
        "response", lambda reply: "x-csrf-token" in reply.request.headers and answered_by.add(reply.headers["x-node"])
    )

    await page.goto(f"{url}/calls?outcome=not_delivered")
    await page.get_by_label("Token").fill(nodes[0].token)
    await page.keyboard.press("Enter")
    await expect(page).to_have_url(f"{url}/calls?outcome=not_delivered")
    await page.locator("tbody a").first.click()
    await expect(page.locator("#attempts")).to_contain_text("429")
    await page.locator("#attempts a").click()
    for weight in "23":
        await page.get_by_role("link", name="Settings").click()
        await page.get_by_label("Weight").fill(weight)
        await button(page, "Save").click()
        await expect(page.locator("#notice")).to_have_text("The settings of “Stub” are saved.")
        await expect(page.locator("#facts")).to_contain_text(f"Weight{weight}")
    await expect(page).to_have_url(f"{url}/agents/{agent['id']}")
    await page.locator("#traffic .chart a").first.click()
    await expect(page.locator("tbody tr")).to_have_count(1)
    await eventually(lambda: len(answered_by) == 2)
    await button(page, "Sign out").click()
    await expect(page.get_by_text("You are signed out")).to_be_visible()


async def test_a_month_of_history_and_of_calls(start_registry, stubs, open_page):
    clock = Clock()
    clock.advance(-29 * DAY)
    registry = await start_registry(clock=clock, check_interval=3600)
    stub = stubs.agent("tax")
    agent, working = await registry.register(stub.url), stubs.routes["/rpc"]
    tally = {"agent_id": agent["id"], "skill": "tax", "calls": 100, "failures": 2, "seconds": 50}
    for day in range(29):
        stub.serve_endpoint(reply(404) if day % 7 == 3 else working)
        await registry.refresh(agent)
        await registry.http.post("/v1/usage", json={"tallies": [tally]})
        await registry.operations.usage.flush()
        await registry.node.crawler.pulse()
        await registry.settle(after=DAY)
        await registry.operations.usage.tidy()
    page = await open_page(registry.url)
    await sign_in(page, registry.url, registry.token)

    await page.locator("tbody .name a").click()
    await expect(page.locator("#availability [aria-current]")).to_have_text("30d")
    await expect(page.locator("#history .status.down")).to_have_count(4)
    # The clock jumped over each day, so no crawler ran in it.
    await expect(page.locator("#availability .legend")).to_contain_text(re.compile("Unchecked 2[89] d"))
    assert await page.locator(".bars .down").count() >= 4
    await page.locator("#skills .chip.mono").click()
    await page.get_by_role("link", name="30d").click()
    await expect(page.locator("#traffic")).to_contain_text(re.compile(r"2,900 calls\s+2% failed.*500 ms", re.DOTALL))
    await expect(page.locator("#traffic figure").first.locator(".chart a")).to_have_count(29)
    assert not await serious_findings(page)
