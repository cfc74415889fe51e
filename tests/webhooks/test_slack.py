"""Slack's format, against a stub that holds messages to the limits in Slack's documentation."""

import asyncio
import re
from datetime import UTC, datetime
from typing import get_args

from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from registry.protocol.webhooks import AffectedAgent, EventData, EventType, WebhookEvent
from registry.webhooks.slack import slack_message
from tests.webhooks.steps import fail, wait

MARKUP = "<!channel> <@U123> @here <https://evil.test|click> evil.test *bold* & :fire:"


def read(message):
    """The text that Slack would show, once it has accepted the message."""
    assert message["text"] and not re.search(r"[<>@#&*/:]|\w\.[^\W\d]", message["text"])
    assert 0 < len(message["blocks"]) <= 50
    shown = []
    for block in message["blocks"]:
        if block["type"] == "context":
            assert re.fullmatch(r"<http://127\.0\.0\.1[^<>|\s]*\|Open in the console>", block["elements"][0]["text"])
            continue
        text = block["text"]
        assert (text["type"], text["emoji"]) == ("plain_text", False)
        assert 0 < len(text["text"]) <= 3000
        assert not re.search("[<>]|&(?!amp;|lt;|gt;)", text["text"])
        shown.append(text["text"].replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&"))
    return "\n".join(shown)


async def test_one_message_says_which_skill_which_agent_why_and_who_called(registry, stubs, subscribe):
    stub = stubs.agent("issue_invoice", name=MARKUP)
    agent = await registry.register(stub.url)
    await registry.resolve("issue_invoice", headers=await registry.new_token("checkout", "reader"))
    receiver = await subscribe(registry, format="slack")

    await fail(registry, stub, agent)
    await wait(registry, 1, 60)

    [message] = receiver.messages
    assert message["text"].startswith("The skill issue_invoice in default has no live agent.")
    for part in ("issue_invoice", MARKUP, stub.url, "502", "checkout"):
        assert part in read(message)


texts = st.lists(st.sampled_from([MARKUP, "&" * 700, "\n", "天气", "a.b", "|>"]), min_size=1, max_size=3).map("".join)


@settings(max_examples=30)
@given(st.lists(st.sampled_from(get_args(EventType)), min_size=1, max_size=60), texts)
def test_any_events_make_a_message_that_slack_takes_and_that_links_only_to_the_console(types, text):
    agents = (AffectedAgent("a", text, text, text, "down", text),) * 5
    link = f"http://127.0.0.1:8420/{text[:100]}"
    data = EventData(summary=f"The {text}", agents=agents, callers=(text,), breaking=(text,), link=link)
    now = datetime.now(UTC)

    assert read(slack_message([WebhookEvent(it, now, replace(data, skill=str(n))) for n, it in enumerate(types * 4)]))


async def test_agents_that_fail_together_make_a_handful_of_messages(registry, stubs, subscribe):
    """benchmarks/alerts.py does the same with a thousand."""
    fleet = [stubs.agent(f"skill{n // 2}", path=f"/{n}") for n in range(28)]
    agents = await asyncio.gather(*(registry.register(stub.url) for stub in fleet))
    receiver = await subscribe(registry, format="slack")

    for wave in range(0, 28, 4):
        await asyncio.gather(*(fail(registry, fleet[n], agents[n]) for n in range(wave, wave + 4)))
        await wait(registry, 1)
    await wait(registry, 30)

    said = " ".join(map(read, receiver.messages))
    assert 1 < len(receiver.messages) <= 5
    assert re.search(r"\d+ skills have no live agent", said)
    assert len(set(re.findall(r"skill\d+", said))) == 14
    assert sum(it["events"] for it in (await registry.get(receiver.path))["deliveries"]) == 28 + 14
