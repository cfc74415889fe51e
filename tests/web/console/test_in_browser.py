"""Each flow as a user goes through it. The tests share one Chromium, and so one event loop."""

import asyncio
import json
import re
import sys
from asyncio.subprocess import PIPE
from contextlib import AsyncExitStack

import pytest
import pytest_asyncio
from playwright.async_api import expect

from registry.protocol.schemas import AgentRegistration
from tests.support.browser import chromium, serious_findings, watched_page
from tests.support.processes import clean_environ
from tests.support.stubs import make_card, reply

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
    return await start_registry(check_interval=3600, **getattr(request, "param", {}))


@fixture
async def stubs(start_stubs):
    return await start_stubs()


@fixture
async def page(browser, registry):
    """The fleet, reached by a sign-in link."""
    permissions = ["clipboard-read", "clipboard-write"]
    async with watched_page(browser, [registry.url], base_url=registry.url, permissions=permissions) as page:
        await page.goto((await registry.http.post("/v1/sign-in-links")).json()["url"])
        yield page


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def names(page):
    return page.locator("tbody .name a")


async def test_signing_in_by_keyboard_to_two_registries_and_out_of_one(browser, registry, start_registry, tmp_path):
    other = await start_registry(database_url=f"sqlite:///{tmp_path}/other.db")
    async with watched_page(browser, [registry.url, other.url]) as page:
        await page.goto(registry.url + "/skills")
        await page.get_by_label("Token").fill("wrong")
        await page.keyboard.press("Enter")
        await expect(page.get_by_text("unknown, expired or revoked")).to_be_visible()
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


@pytest.mark.parametrize("registry", [{"crawler": False}], indirect=True)
async def test_a_thousand_changes_at_once_cost_the_page_a_few_requests(page, registry, stubs):
    asked, clock = [], asyncio.get_running_loop().time
    page.on("request", asked.append)
    admin, started = registry.operations.access.known(registry.token), clock()
    requests = (AgentRegistration(f"{stubs.url}/{number}") for number in range(1000))
    await asyncio.gather(*(registry.operations.agents.register(admin, request) for request in requests))

    await expect(page.locator("#tile-all")).to_have_text("All 1,000")
    await expect(names(page)).to_have_count(50)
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
    await expect(page.locator("#history del")).to_have_text(["1.0.0", "audit"])
    await expect(page.locator("#history ins")).to_have_text(["2.0.0", "refund", "tax", "audit"])
    await expect(page.locator("#problems")).to_contain_text("description")

    await button(page, "Drain").click()
    await expect(page.locator("#standing")).to_contain_text("Draining")
    assert await registry.resolve("tax") == "no_live_agent"
    await expect(page.locator(".bars .draining").first).to_be_visible()
    await button(page, "Stop draining").click()
    await expect(page.locator("#standing")).to_contain_text("Live")

    await page.locator("#card-panel summary").click()
    assert json.loads(await page.locator("#card").inner_text())["version"] == "2.0.0"
    await button(page, "Remove…").click()
    await expect(page.get_by_role("dialog")).to_contain_text("To keep it out, drain it")
    assert not await serious_findings(page)
    await button(page, "Remove").click()
    await expect(page.get_by_text("The agent was removed")).to_be_visible()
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


async def test_a_query_shows_who_is_handed_out_and_why_with_commands_that_run(page, registry, stubs):
    broken = stubs.agent("file_taxes", path="/old", name="Old")
    broken.serve_endpoint(reply(404))
    agent, _ = [await registry.register(stub.url) for stub in (stubs.agent("file_taxes", name="New"), broken)]
    resolved, found = page.get_by_role("region", name="Resolve"), page.get_by_role("region", name="Search")

    await page.goto("/try")
    await page.get_by_label("Exact skill").check()
    await page.get_by_label("Query").fill("file_taxs")
    await button(page, "Run").click()
    await expect(resolved).to_contain_text("unknown_skill")
    await resolved.get_by_role("link", name="file_taxes").click()
    await expect(resolved).to_contain_text(re.compile("New.*Left out.*Down.*Old", re.DOTALL))
    await expect(found).to_contain_text(re.compile("New.*score", re.DOTALL))

    async def run_copy(label, *command, script):
        await button(page, f"Copy {label}").click()
        await expect(button(page, f"Copy {label}")).to_have_text("Copied")
        source = await page.evaluate("navigator.clipboard.readText()")
        environment = clean_environ(AGENT_REGISTRY_TOKEN=registry.token, no_proxy="*")
        child = await asyncio.create_subprocess_exec(*command, script.format(source), stdout=PIPE, env=environment)
        return (await child.communicate())[0].decode()

    # A function stands in for the command, which is slow to start.
    shell = 'agent-registry() {{ echo "$AGENT_REGISTRY_TOKEN"; }}\n{}'
    assert agent["id"] in await run_copy("Resolve with curl", "bash", "-c", script=shell)
    assert agent["id"] in await run_copy("Resolve in Python", sys.executable, "-c", script="{}\nprint(match.agent_id)")


async def test_a_card_is_checked_and_a_url_registered(page, stubs):
    await page.get_by_role("link", name="Check a card").click()
    await page.get_by_label("The card's JSON").fill('\n{"name": "</textarea>",')
    await button(page, "Check").click()
    await expect(page.get_by_text("Not usable")).to_be_visible()
    await expect(page.get_by_label("The card's JSON")).to_have_value('\n{"name": "</textarea>",')
    await page.get_by_label("The card's JSON").fill(json.dumps({"name": "翻译", "url": "http://localhost:9001"}))
    await button(page, "Check").click()
    await expect(page.locator(".verdict")).to_contain_text(re.compile("Usable.*Warning.*翻译", re.DOTALL))
    assert not await serious_findings(page)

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
    await page.get_by_label("Namespaces").fill("billing, tax")
    await page.get_by_label("Days").fill("30")
    await button(page, "Make the token").click()
    secret = await page.locator(".made pre").inner_text()
    assert registry.operations.access.known(secret).writes == {"billing", "tax"}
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


async def test_an_open_page_says_when_the_registry_is_away_and_leaves_when_the_session_ends(page, registry):
    await page.context.set_offline(True)
    await expect(page.get_by_role("alert")).to_contain_text("does not answer")
    registry.clock.advance(13 * 3600)
    await page.context.set_offline(False)
    await expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


async def test_pages_fit_and_are_accessible_in_both_themes_and_a_cards_text_stays_text(page, registry, stubs):
    markup = '"><img src=/x onerror=alert(1)>\u202e'
    skill = {"id": markup + "s" * 80, "name": markup, "description": markup, "tags": [markup]}
    fields = {"iconUrl": stubs.url + "/icon.png", "documentationUrl": "javascript:alert(1)", "version": markup}
    stub = stubs.agent(skill, "tax", path="/" + "p" * 150, name=markup + "W" * 150, description=markup, **fields)
    agent = await registry.register(stub.url, labels={"note": markup[:5]})
    draining = await registry.register(stubs.agent("tax", path="/tax").url)
    await registry.http.patch(f"/v1/agents/{draining['id']}", json={"draining": True})
    await registry.register(stubs.url + "/missing")

    async def inspect(*paths):
        for path in paths:
            await page.goto(path)
            assert not await serious_findings(page), path
            assert await page.evaluate("document.documentElement.scrollWidth <= innerWidth"), path
            assert await page.locator("main img, main a:not([href^='/'])").count() == 0

    await inspect("/", "/register", "/agents/gone")
    await button(page, "Switch between light and dark").click()
    await page.set_viewport_size({"width": 360, "height": 800})
    await inspect("/", f"/agents/{agent['id']}", "/skills", "/try?by=skill&q=tax&tag=stub")
    await expect(page.locator("html")).to_have_css("color-scheme", "dark")
