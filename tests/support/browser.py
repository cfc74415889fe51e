"""Chromium, driven by Playwright, with every page watched for faults that a user would not see."""

import asyncio
from asyncio.subprocess import PIPE, STDOUT
from contextlib import asynccontextmanager

from axe_playwright_python.async_playwright import Axe
from playwright.async_api import async_playwright, expect

from tests.support.processes import clean_environ
from tests.support.programs import program

_PATIENCE_MS = 30_000
_NO_BACKGROUND_TRAFFIC = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"


@asynccontextmanager
async def chromium():
    expect.set_options(timeout=_PATIENCE_MS)
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=program("chromium"), args=[_NO_BACKGROUND_TRAFFIC])
        try:
            yield browser
        finally:
            await browser.close()


@asynccontextmanager
async def watched_page(browser, origins, **options):
    """A page in a new profile. A script error, a breach of the page's policy or a request elsewhere fails the test."""
    faults = []

    def on_request(request):
        if not request.url.startswith(tuple(f"{origin}/" for origin in origins)):
            faults.append(f"a request to {request.url}")

    def on_message(message):
        # Chromium also logs each reply with an error status, which is no fault of the page.
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            faults.append(message.text)

    async with await browser.new_context(**options) as context:
        context.set_default_timeout(_PATIENCE_MS)
        context.on("request", on_request)
        context.on("console", on_message)
        context.on("weberror", lambda failure: faults.append(str(failure.error)))
        yield await context.new_page()
    assert not faults, faults


async def sign_in(page, url, token):
    await page.goto(f"{url}/sign-in")
    await page.get_by_label("Token").fill(token.removeprefix("Bearer "))
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("heading", name="Fleet")).to_be_visible()


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def code(page, label):
    return page.locator("figure", has=button(page, f"Copy {label}")).locator("pre")


async def run_copied(page, label, *command, **environment):
    """What the code under a label prints."""
    source, environment = await code(page, label).text_content(), clean_environ(no_proxy="*", **environment)
    child = await asyncio.create_subprocess_exec(*command, "-c", source, stdout=PIPE, stderr=STDOUT, env=environment)
    return (await child.communicate())[0].decode()


async def cut_off(page):
    """What reaches past the window or its panel, apart from what is meant to scroll or to be shortened."""
    return await page.evaluate("""() => {
        const root = document.documentElement;
        const right = (it) => it.getBoundingClientRect().right;
        const sticksOut = (it) => it.checkVisibility()
            && !it.closest("pre *, .scrolls *, .line *, .who *, .unseen, .unseen *")
            && right(it) > right(it.parentElement.closest(".dialog, .panel") ?? root) + 1;
        const found = [...document.body.querySelectorAll("*")].filter(sticksOut);
        return [...found, ...(root.scrollWidth > innerWidth ? [root] : [])].map((it) => it.outerHTML.slice(0, 200));
    }""")


async def serious_findings(page):
    """What axe-core holds to be a serious or critical barrier. It looks again, as a live update can mislead it."""
    return await _serious_findings(page) and await _serious_findings(page)


async def _serious_findings(page):
    # Preloading would fetch the style sheets again, for rules that are off.
    results = await Axe().run(page, options={"resultTypes": ["violations"], "preload": False})
    return [
        (violation["id"], node["target"], node["failureSummary"])
        for violation in results.response["violations"]
        for node in violation["nodes"]
        if violation["impact"] in ("serious", "critical")
    ]
