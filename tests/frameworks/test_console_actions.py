"""Acting in the console while things change. These wait for real updates, so they are too slow for every run."""

import re
from contextlib import AsyncExitStack
from datetime import datetime, timedelta

import pytest
import pytest_asyncio
from playwright.async_api import expect

from tests.call_log.parts import log_call, replica
from tests.support.browser import button, chromium, run_copied, serious_findings, sign_in, watched_page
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
async def registry(start_registry):
    return await start_registry(check_interval=3600, allow_network=("127.0.0.1/32",), require_approval=("prod",))


@fixture
async def stubs(start_stubs):
    return await start_stubs()


@fixture
async def open_as(browser, registry, cleanup):
    async def open_page(path, token=registry.token, **options):
        page = await cleanup.enter_async_context(
            watched_page(browser, [registry.url], base_url=registry.url, **options)
        )
        await sign_in(page, registry.url, token)
        await page.goto(path)
        return page

    return open_page


async def awaiting(registry, stubs, *skills):
    for skill in skills:
        await registry.register(stubs.agent(skill, path=f"/{skill}").url, namespace="prod")


async def approved(registry):
    return [approval["skill"] for approval in (await registry.get("/v1/approvals", state="approved"))["items"]]


async def middle_of(control):
    box = await control.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


async def test_a_double_click_approves_one_skill_although_the_next_row_moves_under_it(registry, stubs, open_as):
    await awaiting(registry, stubs, "first", "second", "third")
    page = await open_as("/approvals")
    await button(page, "Approve first").click()
    await expect(page.locator("#notice")).to_contain_text("Approved “first” of “admin” in prod.")

    await button(page, "Approve second").hover()
    place = await middle_of(button(page, "Approve second"))
    await page.mouse.click(*place)
    await expect(page.locator("#notice")).to_contain_text("“second”")
    assert await middle_of(button(page, "Approve third")) == place
    await page.mouse.down(click_count=2)
    await page.mouse.up(click_count=2)

    await page.reload()
    assert await approved(registry) == ["first", "second"]


async def test_rows_stay_under_the_pointer_and_a_button_that_has_just_moved_takes_no_click(registry, stubs, open_as):
    await awaiting(registry, stubs, "m", "n")
    page = await open_as("/approvals")
    await button(page, "Approve n").hover()
    place = await middle_of(button(page, "Approve n"))
    await awaiting(registry, stubs, "a")
    await expect(page.get_by_text("paused while you point at a row")).to_be_visible()
    await page.mouse.click(*place)
    await expect(page.locator("#notice")).to_contain_text("Approved “n”")

    # A finger does not point before it taps. So ask what is under it at the very moment of the next update.
    await page.mouse.move(0, 0)
    await expect(page.locator(".held-off")).to_have_count(0)
    watch = """([x, y]) => void (window.tapped = new Promise((resolve) => new MutationObserver(
        () => document.querySelectorAll("#approvals li").length === 3
            && resolve(document.elementFromPoint(x, y).localName)
    ).observe(document.getElementById("approvals"), {childList: true})))"""
    place = await middle_of(button(page, "Approve m"))
    await page.evaluate(watch, place)
    await awaiting(registry, stubs, "b")
    assert await page.evaluate("window.tapped") != "button"
    assert await middle_of(button(page, "Approve b")) == place
    await button(page, "Approve m").click()
    await expect(page.locator("#notice")).to_contain_text("Approved “m”")
    assert await approved(registry) == ["m", "n"]


async def test_two_people_edit_one_agent_and_neither_undoes_the_other(registry, stubs, open_as):
    team = await registry.new_token("team")
    agent = await registry.register(stubs.agent("tax").url, headers=team, labels={"env": "prod"})
    path = f"/agents/{agent['id']}?open=settings"
    admin, owner = await open_as(path), await open_as(path, team["Authorization"])

    await admin.get_by_label("Weight").fill("5")
    await admin.get_by_label("Labels").fill("env=prod\nzone=a")
    await button(admin, "Save").click()
    await expect(admin.locator("#notice")).to_be_visible()
    await owner.get_by_label("Seconds to answer in").fill("7")
    await owner.get_by_label("Labels").fill("env=test")
    await button(owner, "Save").click()
    await expect(owner.get_by_role("dialog")).to_contain_text("Someone has just changed this to env=prod zone=a")
    await expect(owner.get_by_label("Weight")).to_have_value("5")
    assert not await serious_findings(owner)
    await owner.get_by_label("Labels").fill("env=test\nzone=a")
    await button(owner, "Save").click()

    await expect(owner.locator("#notice")).to_be_visible()
    saved = await registry.agent(agent)
    assert (saved["weight"], saved["timeout_seconds"], saved["labels"]) == (5, 7, {"env": "test", "zone": "a"})


async def test_calls_arrive_live_and_times_are_the_viewers(registry, open_as):
    page = await open_as("/calls", timezone_id="Asia/Kolkata", locale="en-GB")
    await expect(page.get_by_text("No calls yet")).to_be_visible()
    call_id = log_call(registry, "checkout", (replica("a"), "failed", "Out of paper"))
    await expect(page.locator("tbody tr")).to_contain_text(re.compile("Failed.*checkout.*Out of paper", re.DOTALL))

    local = datetime.fromisoformat((await registry.get(f"/v1/calls/{call_id}"))["at"]) + timedelta(hours=5.5)
    await expect(page.locator("tbody time")).to_contain_text(f"{local:%H:%M:%S}")
    for minutes, rows in ((1, 0), (0, 1)):
        await page.get_by_label("From").fill(typed := f"{local + timedelta(minutes=minutes):%Y-%m-%dT%H:%M}")
        async with page.expect_navigation():
            await button(page, "Filter").click()
        await expect(page.get_by_label("From")).to_have_value(typed)
        await expect(page.locator("tbody tr")).to_have_count(rows)


async def test_try_cancels_saves_a_sample_and_outlives_its_replica(registry, open_as, cleanup):
    agent, spare = [await cleanup.enter_async_context(TaskAgent(name).running()) for name in ("Echo", "Spare")]
    registered = await registry.register(agent.url)
    page = await open_as("/try?by=skill&q=echo")

    async def say(text, state):
        await expect(page.locator("#send")).not_to_have_attribute("aria-busy", "true")
        await page.get_by_label("Message", exact=True).fill(text)
        await page.keyboard.press("Enter")
        await expect(page.locator(".turn").last).to_contain_text(state)

    assert "Echo: " in await run_copied(page, "Call with curl", "bash", AGENT_REGISTRY_TOKEN=registry.token)
    await say("hang", "Working")
    await button(page, "Cancel the task").click()
    await expect(page.locator(".turn")).to_contain_text("Canceled")

    await button(page, "New conversation").click()
    await page.get_by_text("Data", exact=True).click()
    await page.get_by_label("Data, as JSON").fill("{n: 1}")
    await say("ping", "The data must be a JSON object or list")
    await page.get_by_label("Data, as JSON").fill('{"n": 1}')
    await say("ping", "Completed")
    assert agent.messages[-1].parts[1].data.struct_value["n"] == 1
    assert agent.messages[-1].context_id != agent.messages[-2].context_id
    await button(page, "Save as a sample…").click()
    await expect(page.get_by_label("The answer must contain")).to_have_value("Echo: ping")
    assert not await serious_findings(page)
    await button(page, "Save").click()
    await expect(page.locator("#sample-results")).to_contain_text(re.compile("ping.*Passed.*Echo: ping", re.DOTALL))
    assert (await registry.agent(registered))["samples"][0]["data"] == {"n": 1}

    await page.goto("/try?by=skill&q=echo")
    await say("ask", "Waits for your answer")
    await registry.register(spare.url)
    await agent.stop()
    await registry.refresh(registered)
    await say("blue", "Your next message starts a new conversation.")
    await say("green", "Spare: green")
    await page.get_by_role("link", name="Its record").nth(2).click()
    await expect(page.locator("#attempts")).to_contain_text(re.compile("Succeeded.*Spare", re.DOTALL))


async def test_a_token_made_with_only_calls_in_can_use_try_there(registry, open_as, cleanup):
    agent = await cleanup.enter_async_context(TaskAgent("Echo").running())
    await registry.register(agent.url, namespace="tax")
    page = await open_as("/tokens")
    await page.get_by_label("Name", exact=True).fill("app")
    await page.get_by_label("Calls in").fill("tax")
    await button(page, "Make the token").click()
    await sign_in(page, registry.url, await page.locator(".made pre").inner_text())

    await page.goto("/try?q=repeat+my+text")
    await expect(page.get_by_text("may call in tax, but cannot look for agents there")).to_be_visible()
    await page.goto("/try?by=skill&q=echo")
    await page.get_by_label("Message", exact=True).fill("hi")
    await page.keyboard.press("Enter")
    await expect(page.locator(".turn")).to_contain_text(re.compile("Echo: hi.*Completed", re.DOTALL))
    await expect(button(page, "Save as a sample…")).to_be_hidden()


async def test_check_goes_to_a_syntax_error_and_keeps_the_text_past_the_session(registry, open_as):
    page, text = await open_as("/check"), '{\n"name": "😀",\n"url" 1}'
    field = page.get_by_label("The card's JSON")
    await field.fill(text)
    registry.clock.advance(13 * 3600)
    await button(page, "Check").click()
    await page.get_by_label("Token").fill(registry.token)
    await page.keyboard.press("Enter")
    await expect(field).to_have_value(text)

    await button(page, "Check").click()
    await expect(button(page, "Go to line 3")).to_be_visible()
    await expect(field).to_be_focused()
    assert await field.evaluate("field => field.value.slice(field.selectionStart)") == "1}"
