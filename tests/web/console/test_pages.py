import asyncio
import html
import json
import random
import re

import pytest

from registry.web.console import paging
from tests.support.stubs import make_card, reply
from tests.web.console.conftest import words_in


def link(page, id):
    found = re.search(f'id="{id}" href="(.*?)"', page.text)
    return found and html.unescape(found[1])


async def test_paging_lists_every_agent_once_with_the_newest_failure_first(registry, stubs, admin, monkeypatch):
    monkeypatch.setattr(paging, "ROWS", 2)
    stubbed = [stubs.agent("tax", path=f"/{number}") for number in range(7)]
    for number in (1, 4, 6):
        stubbed[number].serve_endpoint(reply(404))
    ids = [(await registry.register(stub.url))["id"] for stub in stubbed]

    for path, expected in [("/", "6410235"), ("/?q=STU", "6410235"), ("/?skill=tax&status=live", "0235")]:
        seen = []
        while path:
            seen += await admin.rows(path)
            path = link(await admin.get(path), "next")
        assert seen == [ids[int(number)] for number in expected]


@pytest.mark.parametrize("path", ["/", "/?q=stub", "/skills"])
async def test_rows_come_once_each_whatever_changes_between_pages(registry, stubs, admin, monkeypatch, path):
    monkeypatch.setattr(paging, "ROWS", 2)
    chance = random.Random(path)
    agents = await asyncio.gather(*(registry.register(stubs.agent(f"s{n}", path=f"/{n}").url) for n in range(7)))

    def listed(page):
        return re.findall(r'href="/agents/(\w+)', page.text)

    pages = [await admin.get(path)]
    while following := link(pages[-1], "next"):
        for agent in chance.sample(agents, 3):
            await registry.http.patch(f"/v1/agents/{agent['id']}", json={"draining": chance.random() < 0.7})
        await registry.register(stubs.agent("a", path=f"/new{len(pages)}").url)
        pages.append(await admin.get(following))

    assert sorted(id for page in pages for id in listed(page)) == sorted(agent["id"] for agent in agents)
    assert re.search("order that they had .* 3 to 4 of 7", words_in(pages[1]))
    assert listed(await admin.get(link(pages[1], "previous"))) == listed(pages[0])
    assert "order has changed" in await admin.words(path.partition("?")[0], as_of="1-gone")


async def test_the_newest_failure_is_first_after_a_restart_too(start_registry, stubs, visit):
    registry = await start_registry(check_interval=3600)
    stubbed = [stubs.agent("tax", path=f"/{number}") for number in range(3)]
    agents = [await registry.register(stub.url) for stub in stubbed]
    for number in (2, 0, 1):
        stubbed[number].serve_endpoint(reply(404))
        await registry.refresh(agents[number])
    await registry.http.patch(f"/v1/agents/{agents[2]['id']}", json={"weight": 2})

    for node in (registry, await start_registry(crawler=False)):
        assert await (await visit(node, node.token)).rows() == [agents[number]["id"] for number in (1, 0, 2)]


async def test_the_agent_with_the_typed_name_is_first(registry, stubs, admin):
    names = ["Worker 3", "12 Worker", "Worker 120", "Worker 12"]
    ids = [(await registry.register(stubs.agent("a", path=f"/12{n}", name=it).url))["id"] for n, it in enumerate(names)]
    assert await admin.rows(q="worker  12") == ids[:0:-1]


async def test_skills_are_counted_by_namespace_as_resolve_is(registry, stubs, admin):
    broken = stubs.agent("tax", path="/billing")
    broken.serve_endpoint(reply(404))
    await registry.register(broken.url, namespace="billing")
    await asyncio.gather(*(registry.register(stubs.agent("tax", path=f"/{number}").url) for number in range(3)))

    assert re.search("None live of 1 tax .* billing 3 live tax .* default", await admin.words("/skills"))
    assert "3 live" not in await admin.words("/skills", namespace="billing")
    assert "None live" in await admin.words("/skills/billing/TAX")


@pytest.mark.parametrize("id", ["a/b?c#d", "..", "翻 译%2F", "6f1d2c3e-0000-4000-8000-00000000abcd"])
async def test_a_skill_of_any_id_has_a_page_and_a_gateway_url(registry, stubs, admin, id):
    await registry.register(stubs.agent({"id": id, "name": "Odd one"}).url)
    page = await admin.get(re.search('href="(/skills/.*?)"', (await admin.get("/skills")).text)[1])
    url = re.search(r"http\S+/call/\S+/", words_in(page))[0]
    assert (await registry.get(url + ".well-known/agent-card.json"))["skills"][0]["name"] == "Odd one"


async def test_history_shows_old_and_new_values_and_a_broken_card(registry, stubs, admin):
    stub = stubs.agent({"id": "gamma", "description": "Adds."})
    agent = await registry.register(stub.url)
    stub.card["skills"][0]["description"] = "Subtracts."
    await registry.refresh(agent)
    stub.serve_card(reply(200, '{"name": "Stub",'))
    [problem] = (await registry.refresh(agent))["problems"]

    history = (await admin.words(f"/agents/{agent['id']}")).partition("History")[2]
    assert history.index(problem["message"].replace("`", "")) < history.index("gamma description Adds. → Subtracts.")


async def test_a_killed_agents_page_says_what_happened_since_when_and_what_to_do(registry, stubs, admin):
    agent = await registry.register(stubs.agent("tax").url, lease_seconds=30)
    await stubs.stop()
    await registry.settle(after=31)
    await registry.settle(after=120)

    assert re.search("Down 2 min ago .* lease lapsed", await admin.words("/"))
    assert re.search(
        "Down .* Check that its process runs .* Began 2 min ago", await admin.words(f"/agents/{agent['id']}")
    )


async def test_revoking_an_admin_token_and_signing_in_name_the_way_back(registry, visit, admin):
    await registry.new_token("operator", "admin")
    assert "token reset" in await admin.words("/tokens")
    assert "token reset" in await (await visit(registry)).words("/sign-in")


async def test_only_its_owner_and_admins_see_a_withheld_skill(registry, stubs, visit, admin):
    agent = await registry.register(stubs.agent("tax", "salary").url)
    await admin.submit("/approvals", namespace="default", owner="admin", skill="salary", state="blocked")
    reader = await visit(registry, await registry.new_token("app", "reader"))

    assert "salary Blocked Handles salary." in await admin.words(f"/agents/{agent['id']}")
    for path in ["/", "/skills", "/approvals?state=blocked", f"/agents/{agent['id']}"]:
        assert not re.search("salary|withheld", words_in(await reader.get(path))), path


async def test_a_card_that_no_caller_could_be_routed_to_is_not_called_usable(admin):
    socket = [{"url": "https://tax.test", "protocolBinding": "WEBSOCKET", "protocolVersion": "1.0"}]
    for card, said in [
        (make_card("", "tax", supportedInterfaces=socket), "cannot route to this card: none of its endpoints"),
        (make_card("https://tax.test"), "cannot route to this card: it has no skill"),
        (make_card("ftp://tax.test", name=""), "cannot route.*missing_name.*no_usable_endpoint.*no_skills"),
        (make_card("https://tax.test", "tax"), "Usable .* has not been tried"),
    ]:
        assert re.search(said, words_in(await admin.submit("/check", card=json.dumps(card))))


async def test_typing_finds_any_part_of_a_name_address_skill_or_label(registry, stubs, admin):
    stub = stubs.agent({"id": "translate_en2zh", "description": "Keeps the glossary."}, path="/en", name="翻译助手")
    translator = (await registry.register(stub.url, labels={"zone": "east"}))["id"]
    cardless = (await registry.register(stubs.url + "/missing"))["id"]

    for typed in ["译助", "ＥＮ２Z", "zone=east", translator[:9], "助手 transl", "glossary"]:
        assert await admin.rows(q=typed) == [translator], typed
    assert await admin.rows(q="/missi") == [cardless]

    stub.card["name"] = "Interpreter"
    await registry.refresh({"id": translator})
    await registry.http.delete(f"/v1/agents/{cardless}")
    assert (await admin.rows(q="terpre"), await admin.rows(q="/missi")) == ([translator], [])


async def test_skills_are_paged_with_the_weakest_first(registry, stubs, admin, monkeypatch):
    monkeypatch.setattr(paging, "ROWS", 2)
    stubbed = [stubs.agent("a", "b", path="/1"), stubs.agent("a", path="/2"), stubs.agent("a", "c", path="/3")]
    stubbed[2].serve_endpoint(reply(404))
    await asyncio.gather(*(registry.register(stub.url) for stub in stubbed))

    async def listed(**query):
        return re.findall(r'href="/skills/default/(\w+)', (await admin.get("/skills", params=query)).text)

    assert (await listed(), await listed(start=2), await listed(live="one")) == (["c", "b"], ["a"], ["b"])


@pytest.mark.parametrize("backlog", [2, 10_000])
async def test_open_pages_agree_with_the_api_through_any_changes(start_registry, stubs, visit, backlog):
    registry = await start_registry(watch_backlog=backlog, check_interval=3600)
    admin, chance = await visit(registry, registry.token), random.Random(backlog)

    async def change():
        offered = [{"id": id, "tags": [chance.choice("xy")]} for id in chance.sample(["a", "A_", "b", "c"], 2)]
        agent = await registry.register(stubs.agent(*offered, path=f"/{chance.randrange(4)}").url)
        if chance.random() < 0.25:
            await registry.http.delete(f"/v1/agents/{agent['id']}")
        else:
            await registry.http.patch(f"/v1/agents/{agent['id']}", json={"draining": chance.random() < 0.4})

    for _ in range(6):
        for _ in range(2):
            await change()
        agents, offered = [(await registry.get(path, tag="x"))["items"] for path in ("/v1/agents", "/v1/skills")]
        assert sorted(await admin.rows(tag="x")) == sorted(agent["id"] for agent in agents)
        live = [skill["live_agents"] for skill in offered]
        tiles = re.findall(r"<strong>(\d+)</strong>", (await admin.get("/skills?tag=x")).text)
        assert list(map(int, tiles)) == [len(live), sum(it > 1 for it in live), live.count(1), live.count(0)]


async def test_a_publisher_controls_only_its_own_agents(registry, stubs, visit):
    headers = await registry.new_token("billing")
    own, other = [await registry.register(stubs.agent("tax", path=path).url) for path in ("/own", "/other")]
    await registry.http.patch(f"/v1/agents/{own['id']}", json={"owner": "billing"})
    publisher = await visit(registry, headers)

    assert "Drain" in (await publisher.get(f"/agents/{own['id']}")).text
    assert "Drain" not in (await publisher.get(f"/agents/{other['id']}")).text
    refusal = await publisher.submit(f"/agents/{other['id']}", do="drain")
    assert (refusal.status_code, "Only its owner" in refusal.text) == (403, True)


async def test_a_catalog_and_its_agents_point_at_each_other(registry, stubs, admin):
    entry = {"type": "application/a2a-agent-card+json", "url": stubs.agent("tax", path="/tax").url}
    stubs.routes["/catalog"] = {"specVersion": "1.0", "entries": [entry | {"identifier": "urn:air:team.example:tax"}]}
    catalog = await registry.register(stubs.url + "/catalog")
    await registry.settle()
    [listed] = set(await admin.rows(q=catalog["id"])) - {catalog["id"]}

    assert "A catalog that lists agents" in (await admin.get("/")).text
    page = (await admin.get(f"/agents/{catalog['id']}")).text
    assert "This is a catalog" in page
    assert "Endpoint" not in page
    assert f'href="/agents/{catalog["id"]}"' in (await admin.get(f"/agents/{listed}")).text


async def test_bad_input_gets_a_page_that_names_the_cause(registry, admin):
    replies = [
        (await admin.get("/?skil=tax"), 400, "Did you mean"),
        (await admin.get("/?status=broken"), 400, "status"),
        (await admin.get("/?label=zone"), 400, "key=value"),
        (await admin.get("/skills?start=-1"), 400, "start"),
        (await admin.get("/?" + "tag=a&" * 600), 400, "more fields"),
        (await admin.get("/agents/%00%ff"), 404, "No agent has the id"),
        (await admin.get("/skills/%00/%00"), 404, "No agent offers"),
        (await admin.get("/?as_of=²-&start=7"), 200, "No agents yet"),
        (await admin.submit("/approvals", namespace="Prod", state="blocked"), 400, "Fill this in"),
        (await admin.submit("/webhooks", url="ftp://a"), 400, "“URL” must be"),
        (await admin.submit("/try", text="hi"), 400, "Give a skill"),
        (await admin.get("/nowhere"), 404, "No page"),
        (await admin.get("/try?q=tax&version=>>1"), 400, "must be a version"),
        (await admin.submit("/register"), 400, "Fill this in"),
        (await admin.submit("/register", url="http://127.0.0.1:1", labels="zone"), 400, "key=value"),
        (
            await admin.submit("/register", url="http://127.0.0.1:1", weight="heavy"),
            400,
            "whole number from 0 to 1,000,000",
        ),
        (await admin.submit("/tokens", name="a\0", role="reader"), 400, "on one line"),
        (await admin.submit("/tokens", name="a", role="reader", namespaces="Billing"), 400, "small letters"),
        (await admin.submit("/tokens", revoke="gone"), 404, "No token"),
        (await admin.submit("/check", card="[" * 5000), 200, "Not usable"),
        (await admin.submit("/check", card="中" * 400_000), 413, "larger than the limit"),
    ]
    for page, status, cause in replies:
        assert (page.status_code, cause in page.text) == (status, True), page.text
        assert page.headers["content-type"].startswith("text/html")
        assert page.headers["content-security-policy"].startswith("default-src 'none'")


@pytest.mark.parametrize("method", ["GET", "POST"])
async def test_a_program_that_asks_for_an_unknown_path_still_gets_problem_details(registry, method):
    for path in ["/nowhere", "/v1/nowhere"]:
        problem = await registry.http.request(method, path)
        assert (problem.status_code, problem.json()["code"]) == (404, "not_found")


async def test_pages_go_on_and_say_so_when_statuses_may_be_out_of_date(start_registry, stubs, visit):
    registry = await start_registry(crawler=False)
    agent = await registry.register(stubs.agent("tax").url, wait=0)
    admin = await visit(registry, registry.token)
    for path in ["/", f"/agents/{agent['id']}"]:
        page = (await admin.get(path)).text
        assert "may be out of date" in page
        assert "waiting for the crawler" in page
