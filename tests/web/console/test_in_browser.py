"""Each flow as a user goes through it. The tests share one Chromium, and so one event loop."""

import asyncio
import json
import re
import sys
from contextlib import AsyncExitStack

import pytest
import pytest_asyncio
from playwright.async_api import expect

from registry.protocol.approvals import Decision
from registry.protocol.schemas import AgentRegistration
from registry.web.console import paging
from tests.call_log.parts import log_call, replica
from tests.support.browser import button, chromium, code, cut_off, run_copied, serious_findings, sign_in, watched_page
from tests.support.credentials import store_credential
from tests.support.stubs import make_card, reply
from tests.web.console.test_explaining import TRACE
from tests.web.gateway.parts import TaskAgent

pytestmark = pytest.mark.asyncio(loop_scope="module")
fixture = pytest_asyncio.fixture(loop_scope="module")


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def browser():
    async with chromium() as started:
        yield started


@fixture
async def cleanup():
    async with AsyncExitStack() as stack:
        yield stack


@fixture
async def registry(request, start_registry):
    return await start_registry(check_interval=3600, allow_network=("127.0.0.1/32",), **getattr(request, "param", {}))


@fixture
async def stubs(start_stubs):
    return await start_stubs()


@fixture
async def page(browser, registry):
    """The fleet, reached by a sign-in link."""
    permissions = ["clipboard-read", "clipboard-write"]
    async with watched_page(browser, [registry.url], base_url=registry.url, permissions=permissions) as page:
        await page.goto((await registry.http.post("/v1/sign-in-links")).json()["url"])
        await page.wait_for_url("/")
        yield page


def names(page):
    return page.locator("tbody .name a")


async def test_signing_in_by_keyboard_to_two_registries_and_out_of_one(browser, registry, start_registry, tmp_path):
    other = await start_registry(database_url=f"sqlite:///{tmp_path}/other.db")
    async with watched_page(browser, [registry.url, other.url]) as page:
        await page.goto(registry.url + "/skills")
        await page.get_by_label("Token").fill("wrong")
        await page.keyboard.press("Enter")
        await expect(page.get_by_text("unknown, expired")).to_be_visible()
        assert not await serious_findings(page)
        await page.get_by_label("Token").fill(registry.token)
        await page.keyboard.press("Enter")
        await expect(page.get_by_text("No skills yet")).to_be_visible()

        await page.goto((await other.http.post("/v1/sign-in-links")).json()["url"])
        await button(page, "Sign out").click()
        await expect(page.get_by_text("You are signed out")).to_be_visible()
        await page.goto(registry.url)
        await expect(page.get_by_text("No agents yet")).to_be_visible()
        assert await page.evaluate("document.cookie") == ""


async def test_the_fleet_starts_with_a_guide_and_then_follows_changes(page, registry, stubs):
    await expect(page.get_by_text("agent-registry register")).to_be_visible()
    assert not await serious_findings(page)

    first, second = stubs.agent("tax", name="Tax"), stubs.agent("pay", path="/pay", name="Pay")
    _, paying = [await registry.register(stub.url) for stub in (first, second)]
    await expect(names(page)).to_have_text(["Tax", "Pay"])

    await names(page).first.focus()
    second.serve_endpoint(reply(404))
    down = await registry.refresh(paying)
    await expect(names(page)).to_have_text(["Pay", "Tax"])
    await expect(page.locator("#tile-down")).to_have_text("Down 1")
    await expect(page.locator("tbody tr").first).to_contain_text(down["reason"].replace("`", ""))
    await expect(names(page).last).to_be_focused()

    await page.locator(".reason").select_text()
    await expect(page.get_by_text("paused while text is selected")).to_be_visible()


@pytest.mark.parametrize("registry", [{"crawler": False}], indirect=True)
async def test_a_thousand_changes_at_once_cost_the_page_a_few_requests(page, registry, stubs):
    asked, clock = [], asyncio.get_running_loop().time
    page.on("request", asked.append)
    admin, started = registry.operations.access.known(registry.token), clock()
    requests = (AgentRegistration(f"{stubs.url}/{number}") for number in range(1000))
    await asyncio.gather(*(registry.operations.agents.register(admin, request) for request in requests))

    await expect(page.locator("#tile-all")).to_have_text("All 1,000")
    await expect(names(page)).to_have_count(paging.ROWS)
    assert len(asked) <= clock() - started + 3


async def test_the_fleet_narrows_as_you_type_and_by_skill_tag_and_status(page, registry, stubs):
    await registry.register(stubs.agent({"id": "translate", "tags": ["语言"]}, name="翻译助手").url)
    await registry.register(stubs.agent("tax", path="/1", name="Tax one").url)
    draining = await registry.register(stubs.agent("tax", path="/2", name="Tax two").url)
    await registry.http.patch(f"/v1/agents/{draining['id']}", json={"draining": True})
    await page.reload()

    await page.keyboard.press("/")
    await page.keyboard.type("x on")
    await expect(names(page)).to_have_text(["Tax one"])
    await page.get_by_label("Search the fleet").clear()
    await page.get_by_label("Tag").focus()
    await expect(page.locator("#tags option")).to_have_text(["stub", "语言"])
    await page.get_by_label("Tag").fill("语言")
    await expect(names(page)).to_have_text(["翻译助手"])
    await page.get_by_label("Tag").clear()
    await page.get_by_label("Skill").fill("TAX")
    await page.keyboard.press("Enter")
    await expect(names(page)).to_have_text(["Tax two", "Tax one"])
    await page.locator("#tile-live").click()
    await expect(page).to_have_url(re.compile(r"/\?skill=TAX&status=live$"))
    await expect(names(page)).to_have_text(["Tax one"])


async def test_an_agent_is_refreshed_drained_and_removed(page, registry, stubs):
    stub = stubs.agent("tax", "audit", name="Tax")
    agent = await registry.register(stub.url, lease_seconds=3600)
    await page.goto(f"/agents/{agent['id']}")
    await expect(page.locator("#standing")).to_contain_text("Live")
    await expect(page.locator("#facts")).to_contain_text(re.compile(f"{stub.url}/rpc.*not signed", re.DOTALL))

    stub.card |= make_card(stub.card["supportedInterfaces"][0]["url"], "tax", "refund", name="Tax", version="2.0.0")
    del stub.card["description"]
    await button(page, "Refresh").click()
    await expect(page.locator("#history del")).to_have_text(["1.0.0", "The agent Tax.", "audit"])
    await expect(page.locator("#history ins")).to_have_text(["2.0.0", "none", "refund", "tax", "audit"])
    await expect(page.locator("#problems")).to_contain_text("description")

    await registry.resolve("tax", headers=await registry.new_token("payroll", "reader"))
    await page.get_by_role("link", name="Drain").click()
    await expect(page.get_by_role("dialog")).to_contain_text(
        "offers tax in default, so calls to it will fail. It is used by payroll"
    )
    await button(page, "Drain").click()
    await expect(page.locator("#standing")).to_contain_text("Draining")
    assert await registry.resolve("tax") == "no_live_agent"
    await expect(page.locator(".bars .draining").first).to_be_visible()
    await expect(page.locator("#availability h2")).to_contain_text(re.compile(r"live for [\d.]+% of .*(s|min)"))
    await button(page, "Stop draining").click()
    await expect(page.locator("#standing")).to_contain_text("Live")

    await page.locator("#card-panel summary").click()
    assert json.loads(await page.locator("#card").inner_text())["version"] == "2.0.0"
    await page.get_by_role("link", name="Remove").click()
    await expect(page.get_by_role("dialog")).to_contain_text("To keep it out, drain it")
    assert not await serious_findings(page)
    await button(page, "Remove").click()
    await expect(page.get_by_text("The agent “Tax” was removed")).to_be_visible()
    assert await registry.resolve("tax") == "unknown_skill"


async def test_skills_with_one_live_agent_or_none_are_marked(page, registry, stubs):
    broken = stubs.agent("audit", path="/3", name="Three")
    broken.serve_endpoint(reply(404))
    for stub in (stubs.agent("tax", "pay", path="/1", name="One"), stubs.agent("tax", path="/2", name="Two"), broken):
        await registry.register(stub.url)

    await page.get_by_role("link", name="Skills").click()
    rows = [r"None.*audit.*Three", r"Only one.*pay.*One", r"2 live.*tax.*One.*Two"]
    await expect(page.locator("tbody tr")).to_have_text([re.compile(row, re.DOTALL) for row in rows])
    await page.get_by_label("Search the skills").fill("pa")
    await expect(names(page)).to_have_text(["pay"])


async def test_a_skills_replicas_are_paged_with_failures_first_under_the_totals_of_all(page, registry, stubs):
    stubbed = [stubs.agent("tax", path=f"/{number}", name=f"Tax {number}") for number in range(12)]
    stubbed[11].serve_endpoint(reply(404))
    agents = [await registry.register(stub.url) for stub in stubbed]
    await registry.register(stubs.agent({"id": "tax_v2", "name": "Tax"}, path="/namesake").url)
    tallies = [{"agent_id": it["id"], "skill": "tax", "calls": number} for number, it in enumerate(agents)]
    await registry.http.post("/v1/usage", json={"tallies": tallies})
    replicas = page.locator("#replicas .name a")

    await page.goto("/skills/default/tax?span=24h")
    await expect(replicas).to_have_text([f"Tax {number}" for number in (11, *range(7))])
    await registry.http.patch(f"/v1/agents/{agents[10]['id']}", json={"draining": True})
    await page.get_by_role("link", name="Next").click()
    await expect(replicas).to_have_text(["Tax 7", "Tax 8", "Tax 9", "Tax 10"])
    await expect(page.locator("#replicas")).to_contain_text(re.compile("9 calls.*10 calls.*9 to 12 of 12", re.DOTALL))
    await expect(page.locator("#traffic")).to_contain_text(re.compile(r"66 calls.*\d:\d\d", re.DOTALL))


async def test_a_query_shows_who_is_handed_out_and_why(page, registry, stubs):
    broken = stubs.agent("file_taxes", path="/old", name="Old")
    broken.serve_endpoint(reply(404))
    for stub in (stubs.agent("file_taxes", name="New"), broken):
        await registry.register(stub.url)
    resolved, found = page.get_by_role("region", name="Resolve"), page.get_by_role("region", name="Search")

    await page.goto("/try")
    await page.get_by_label("Exact skill").check()
    await page.get_by_label("Query").fill("file_taxs")
    await button(page, "Run").click()
    await expect(resolved).to_contain_text("unknown_skill")
    await resolved.get_by_role("link", name="file_taxes").click()
    await expect(resolved).to_contain_text(re.compile("New.*Left out.*Down.*Old", re.DOTALL))
    await expect(found).to_contain_text(re.compile("New.*score", re.DOTALL))

    await button(page, "Copy Resolve with curl").click()
    await expect(button(page, "Copy Resolve with curl")).to_have_text("Copied")
    assert "skill=file_taxes" in await page.evaluate("navigator.clipboard.readText()")

    await registry.register(stubs.agent("refund", path="/refund", name="Refunds").url, namespace="billing")
    await page.goto("/try?by=skill&q=refund&namespace=Billing")
    await expect(page.get_by_label("Namespace")).to_have_value("Billing")
    await expect(page.locator("label", has=page.locator("[aria-invalid]"))).to_contain_text("small letters")
    await page.get_by_label("Namespace").clear()
    await page.keyboard.press("Enter")
    await resolved.get_by_role("link", name="billing").click()
    await expect(resolved).to_contain_text("Refunds")


async def test_a_reader_copies_code_that_gives_the_pages_answer_and_calls_if_it_may(page, registry, stubs, cleanup):
    agent = await cleanup.enter_async_context(TaskAgent("Team").running())
    await registry.register(agent.url, namespace="billing")
    await registry.register(stubs.agent("echo", name="Stranger").url)
    mute = await registry.new_token("mute", "reader", namespaces=["billing"])
    caller = await registry.new_token("app", "reader", namespaces=["billing"], call_namespaces=["billing"])
    token = {"AGENT_REGISTRY_TOKEN": caller["Authorization"].removeprefix("Bearer ")}

    await sign_in(page, registry.url, mute["Authorization"])
    await expect(page.locator(".top nav a")).to_have_text(
        ["Fleet", "Skills", "Calls", "Try a query", "Check a card", "API"]
    )
    await page.goto("/try?by=skill&q=echo")
    await expect(page.get_by_text("you need a token that may call")).to_be_visible()
    for label, command in [
        ("Resolve with curl", "bash"),
        ("Search with curl", "bash"),
        ("Resolve in Python", sys.executable),
    ]:
        printed = await run_copied(page, label, command, **token)
        assert ("Team" in printed, "Stranger" in printed) == (True, False), printed
    assert "set it to your token" in await run_copied(page, "Resolve with curl", "bash")

    await sign_in(page, registry.url, caller["Authorization"])
    await page.goto("/try?by=skill&q=echo")

    async def say(text, state):
        await page.get_by_label("Message", exact=True).fill(text)
        await page.keyboard.press("Enter")
        await expect(page.locator(".turn").last).to_contain_text(re.compile(state, re.DOTALL))

    await say("ask", "Team asks.*Waits for your answer")
    await expect(page.get_by_placeholder("Your answer")).to_be_visible()
    await expect(button(page, "Answer")).not_to_have_attribute("aria-busy", "true")
    await say("<b>blue</b>", "Team: <b>blue</b>.*Completed")
    assert agent.messages[0].task_id == agent.messages[1].task_id
    await say("hang", "Team: .*Working")
    agent.may_finish.set()
    await expect(page.locator(".turn").last).to_contain_text(re.compile("Team: hang.*Completed", re.DOTALL))
    await say("fail", "Out of paper.*Failed")
    assert not await serious_findings(page)

    await page.get_by_role("region", name="Resolve").get_by_role("link", name="echo").click()
    await expect(page.locator("#traffic")).to_contain_text(re.compile(r"4 calls\s+25% failed"))
    await expect(page.locator("#callers tbody th")).to_have_text(["app"])
    await expect(page.locator("#replicas .failures")).to_have_attribute("d", re.compile("^M"))
    assert "Team: " in await run_copied(page, "Call with curl", "bash", **token)
    assert await run_copied(page, "Call in Python", sys.executable, **token) == "Team: Hello\n"
    assert not await serious_findings(page)


async def test_a_publisher_edits_its_agent_and_tests_a_webhook(page, registry, stubs):
    headers = await registry.new_token("billing")
    agent = await registry.register(stubs.agent("tax").url, headers=headers, labels={"a": "b"}, pin_origin=True)
    await sign_in(page, registry.url, headers["Authorization"])
    await page.goto(f"/agents/{agent['id']}")

    await page.get_by_role("link", name="Settings").click()
    await expect(page.get_by_label("Labels")).to_have_value("a=b")
    await page.get_by_label("Labels").clear()
    await page.get_by_label("Call it at").uncheck()
    await page.get_by_label("Weight").fill("heavy")
    await button(page, "Save").click()
    await expect(page.get_by_label("Weight")).to_have_attribute("aria-invalid", "true")
    await expect(page.get_by_label("Weight")).to_be_focused()
    assert not await serious_findings(page)
    await page.get_by_label("Weight").fill("0")
    await button(page, "Save").click()
    await expect(page.locator("#standing")).to_contain_text("last resort")
    saved = await registry.agent(agent)
    assert (saved["weight"], saved["labels"], saved["pin_origin"]) == (0, {}, False)

    await page.get_by_role("link", name="Webhooks").click()
    await page.get_by_label("URL").first.fill(stubs.url + "/hook")
    await page.get_by_label("Namespace").fill("hr")
    await page.get_by_label("agent.down").check()
    await button(page, "Add the webhook").click()
    await expect(page.locator("label", has=page.locator("[aria-invalid]"))).to_contain_text("cannot read")
    await page.get_by_label("Namespace").clear()
    await button(page, "Add the webhook").click()
    await expect(code(page, "Secret")).to_contain_text("whsec_")
    await button(page, "Send a test").click()
    await expect(page.locator("#webhooks")).to_contain_text(re.compile("Failing.*agent.down in.*404", re.DOTALL))
    stubs.routes["/hook"] = reply(204)
    await button(page, "Send a test").click()
    await expect(page.locator("#webhooks li .status")).to_have_text(["Delivered", "Failed"])
    assert not await serious_findings(page)
    await button(page, "Remove…").click()
    await button(page, "Remove").click()
    await expect(page.get_by_text("No webhooks yet")).to_be_visible()


@pytest.mark.parametrize("registry", [{"require_approval": ("default",)}], indirect=True)
async def test_each_condition_is_plain_on_the_fleet_and_decisions_are_audited(page, registry, stubs):
    for number, skill in enumerate(["tax", "pay", "spam"]):
        await registry.register(stubs.agent(skill, path=f"/{number}").url)
    leaving = await registry.register(stubs.agent("job", path="/job").url, lease_seconds=60)
    await registry.http.delete(f"/v1/leases/{leaving['lease']['id']}")
    await registry.register(stubs.agent("tax", path="/spare").url)

    await page.get_by_role("link", name="Approvals").click()
    await button(page, "Approve tax").click()
    await expect(page.get_by_text("Approved “tax” of “admin” in default.")).to_be_visible()
    await button(page, "Block spam").click()
    await expect(page.locator("#approvals strong")).to_have_text(["pay"])
    await page.get_by_role("link", name="Blocked").click()
    await expect(page.locator("#approvals")).to_contain_text("Withheld from 1 agent. Decided by admin")
    assert not await serious_findings(page)
    replicas = zip(await registry.resolve("tax"), "FS", strict=True)
    tallies = [
        {"agent_id": id, "skill": "tax", "calls": 9, "failures": 9 * (it == "F"), "recent": it * 9}
        for id, it in replicas
    ]
    await registry.http.post("/v1/usage", json={"tallies": tallies})

    await page.get_by_role("link", name="Fleet").click()
    await expect(page.locator("tbody .status")).to_have_text(["Degraded", "Awaiting", "Blocked", "Live", "Stopped"])
    await expect(page.locator("#tile-down")).to_have_text("Down 0")
    assert not await serious_findings(page)

    await names(page).nth(2).click()
    await expect(page.locator("main h2")).to_have_text(
        ["Proof", "Traffic", "Choose a period", "Availability", "Callers", "Skills 1", "Card", "History"]
    )
    await expect(page.locator("#availability")).to_contain_text("whether or not it was handed out")
    await page.goto("/skills/default/tax")
    await expect(page.locator("#head .status")).to_have_text(["2 live", "1 of them degraded"])
    await page.get_by_role("link", name="Try it").click()
    await expect(page.get_by_role("region", name="Resolve").get_by_role("listitem").last).to_contain_text("last resort")

    await page.get_by_role("link", name="Audit").click()
    await expect(page.locator("tbody")).to_contain_text(re.compile(r"Block\s+spam.*Approve\s+tax", re.DOTALL))
    await expect(page.get_by_text("outcome pending → live").first).to_be_visible()
    assert not await serious_findings(page)


async def test_another_server_on_the_host_gets_nothing_that_it_can_use(browser, registry, stubs):
    async with watched_page(browser, [registry.url, stubs.url]) as page:
        await sign_in(page, registry.url, registry.token)
        await page.goto(stubs.url + "/")
        cookie = stubs.requests[0].headers["Cookie"]
        assert await page.evaluate("localStorage.length") == 0
    for headers in ({"Cookie": cookie, "Authorization": ""}, {"Authorization": "Bearer " + cookie.partition("=")[2]}):
        assert (await registry.http.get("/", headers=headers)).headers["location"].startswith("/sign-in")


async def test_a_card_is_checked_and_a_url_registered(page, stubs):
    await page.get_by_role("link", name="Check a card").click()
    await page.get_by_label("The card's JSON").fill('\n{"name": "</textarea>",')
    await button(page, "Check").click()
    await expect(page.get_by_text("Not usable")).to_be_visible()
    await expect(page.get_by_label("The card's JSON")).to_have_value('\n{"name": "</textarea>",')
    await page.get_by_label("The card's JSON").fill(
        json.dumps({"name": "翻译", "url": "http://localhost:9001", "skills": ["a"]})
    )
    await button(page, "Check").click()
    await expect(page.locator(".verdict")).to_contain_text(re.compile("Usable.*Warning.*翻译", re.DOTALL))
    assert not await serious_findings(page)
    await page.get_by_role("link", name="Skills").click()
    await page.go_back()
    await expect(page.get_by_label("The card's JSON")).to_have_value(re.compile("localhost:9001"))

    await page.goto("/register")
    await page.get_by_label("Labels").fill("env = prod\n\nzone=a")
    await page.locator("[name=url]").fill("no address")
    await button(page, "Register").click()
    await expect(page.get_by_text("is no http(s) URL")).to_be_visible()
    await page.locator("[name=url]").fill(f" {stubs.agent('tax').url} ")
    await button(page, "Register").click()
    await expect(page.locator("#standing")).to_contain_text("Live")
    await expect(page.locator("#facts .chip")).to_have_text(["env=prod", "zone=a"])


async def test_a_token_is_shown_once_and_revoked(page, registry):
    await page.get_by_role("link", name="Tokens").click()
    await page.get_by_label("Name", exact=True).fill("billing")
    await page.get_by_label("Role").select_option("publisher")
    await page.get_by_label("Also reads").fill("billing, tax")
    await page.get_by_label("Calls in").fill("tax")
    await page.get_by_label("Days").fill("30")
    await button(page, "Make the token").click()
    secret = await page.locator(".made pre").inner_text()
    made = registry.operations.access.known(secret)
    assert (made.writes, made.reads, made.call_namespaces) == ({"default"}, {"default", "billing", "tax"}, ("tax",))
    assert not await serious_findings(page)

    await page.reload()
    assert secret not in await page.content()
    await page.get_by_role("button", name="Revoke billing").click()
    await button(page, "Revoke").click()
    await expect(page.get_by_text("No tokens yet")).to_be_visible()
    assert not registry.operations.access.known(secret)


async def test_under_a_prefix_the_reference_sends_requests_and_streams(browser, start_registry, stubs):
    registry = await start_registry(public_url="http://127.0.0.1/tools")
    link = (await registry.http.post("/v1/sign-in-links")).json()["url"]
    async with watched_page(browser, [registry.url + "/tools"]) as page:
        await page.goto(link.replace("http://127.0.0.1", registry.url))
        await page.wait_for_url(registry.url + "/tools/")
        await page.goto(registry.url + "/tools/docs#route-register_agent")

        route = page.locator("#route-register_agent")
        await route.get_by_label("Body").fill(json.dumps({"url": stubs.agent("tax").url}))
        await route.get_by_label("wait").fill("20")
        await button(route, "Send").click()
        await expect(route.locator("form figure")).to_contain_text(re.compile('201.*"status": "live"', re.DOTALL))
        assert not await serious_findings(page)

        route = page.locator("#route-watch")
        await route.locator("summary").click()
        await button(route, "Send").click()
        await expect(route.locator("form figure")).to_contain_text("event: keepalive")
        registry.clock.advance(13 * 3600)
        await button(route, "Send").click()
        await expect(route.locator("form figure")).to_contain_text("Your session has ended")


async def test_an_open_page_says_when_the_registry_is_away_and_leaves_when_the_session_ends(page, registry):
    await page.context.set_offline(True)
    await expect(page.get_by_role("alert")).to_contain_text("does not answer")
    registry.clock.advance(13 * 3600)
    await page.context.set_offline(False)
    await expect(page.get_by_text("Your session has ended")).to_be_visible()


@pytest.mark.parametrize(("theme", "width"), [("light", 1280), ("dark", 360)])
async def test_every_page_fits_and_is_accessible_and_users_text_stays_text(page, registry, stubs, theme, width):
    markup = '"><img src=/x onerror=alert(1)>\u202e'
    skill = {"id": markup + "s" * 80, "name": markup, "description": markup, "tags": [markup]}
    fields = {"iconUrl": stubs.url + "/icon.png", "documentationUrl": "javascript:alert(1)", "version": markup}
    stub = stubs.agent(skill, "tax", path="/" + "p" * 150, name=markup + "W" * 150, description=markup, **fields)
    agent = await registry.register(stub.url, labels={"note": markup[:5]})
    draining = await registry.register(stubs.agent("tax", path="/tax").url)
    await registry.http.patch(f"/v1/agents/{draining['id']}", json={"draining": True})
    await registry.register(stubs.url + "/missing")
    long = markup[:-1] + "W" * 100
    team = await registry.new_token(long, namespaces=["default", "n" * 63])
    await registry.register(stubs.agent("tax", path="/far").url, headers=team, namespace="n" * 63)
    tally = {"agent_id": agent["id"], "skill": "tax", "resolves": 10**7, "calls": 10**7, "failures": 10**6}
    await registry.http.post("/v1/usage", json={"tallies": [tally] * 99}, headers=team)
    hook = (await registry.http.post("/v1/webhooks", json={"url": stubs.url, "name": long}, headers=team)).json()
    await registry.http.post(f"/v1/webhooks/{hook['id']}/test")
    await registry.operations.approvals.decide(
        registry.operations.access.known(registry.token), Decision("n" * 63, long, long, "blocked")
    )

    tried = replica(agent["id"], long, "tax", markup), "failed", markup + "W" * 280
    call_id, _ = (log_call(registry, long, tried, tried, skill=long, trace_headers=TRACE) for _ in range(2))
    await store_credential(registry, stubs.url + "/" + "p" * 150, name="k" * 63, headers=team)

    await page.set_viewport_size({"width": width, "height": 800})
    if theme == "dark":
        await button(page, "Switch between light and dark").click()
    for path in [
        *("/", "/skills", "/skills/default/tax", f"/skills/{'n' * 63}/tax", "/try?by=skill&q=tax&tag=stub", "/check"),
        *(f"/agents/{agent['id']}{dialog}" for dialog in ("", "?open=drain", "?open=settings")),
        *("/approvals?state=blocked", "/webhooks", "/tokens", "/audit", "/register", "/sign-in", "/agents/gone"),
        *("/calls", f"/calls/{call_id}", "/credentials", f"/agents/{agent['id']}/cards", "/docs#call-a-skill"),
    ]:
        await page.goto(path)
        assert not await cut_off(page), path
        assert not await serious_findings(page), path
        assert await page.locator("main img, main a:not([href^='/'], [href^='#'])").count() == 0
    await expect(page.locator("html")).to_have_css("color-scheme", re.compile(f"^{theme}"))
    await page.goto(f"/agents/{agent['id']}/published")
    assert (json.loads(await page.locator("pre").text_content()), await page.locator("img").count()) == (stub.card, 0)
