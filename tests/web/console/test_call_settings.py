"""The part of an agent's form that says how it is called, in a browser."""

from playwright.async_api import expect

from tests.support.browser import button, chromium, cut_off, serious_findings, sign_in, watched_page


async def test_the_form_sets_and_clears_call_settings_and_sends_only_what_was_changed(registry, stubs):
    async def open_settings():
        await page.get_by_role("link", name="Settings").click()
        await page.get_by_text("How it is called").click()

    async def save():
        await button(page, "Save").click()
        await expect(page.get_by_role("dialog")).to_be_hidden()
        return await registry.agent(agent)

    async with chromium() as browser, watched_page(browser, [registry.url]) as page:
        await sign_in(page, registry.url, registry.token)
        await page.goto(f"{registry.url}/register")
        await page.get_by_role("textbox", name="URL").fill(stubs.agent("tax").url)
        await page.get_by_text("How it is called").click()
        await page.get_by_label("Tasks at once").fill("2")
        await page.get_by_label("Callers").fill("sales\n<b>support</b>")
        await page.get_by_label("Samples").fill("- sent: hi")
        await button(page, "Register").click()
        await expect(page.get_by_text("unknown field sent")).to_be_visible()
        await page.get_by_label("Samples").fill("")
        await button(page, "Register").click()
        await expect(page.get_by_text("sales, <b>support</b>")).to_be_visible()
        (agent,) = (await registry.get("/v1/agents"))["items"]

        await open_settings()
        assert (await cut_off(page), await serious_findings(page)) == ([], [])
        await registry.http.patch(f"/v1/agents/{agent['id']}", json={"callers": ["sales"]})
        await page.get_by_label("Samples").fill("- send: 你好\n  data: {n: 1}")
        saved = await save()
        assert (saved["samples"], saved["max_tasks"]) == ([{"send": "你好", "data": {"n": 1}}], 2)
        assert saved["callers"] == ["sales"]

        await open_settings()
        await expect(page.get_by_label("Samples")).to_have_value("- send: 你好\n  data:\n    n: 1\n")
        for label in ("Samples", "Callers", "Tasks at once"):
            await page.get_by_label(label).fill("")
        saved = await save()
        assert (saved["samples"], saved["callers"], saved["max_tasks"]) == ([], [], 0)
