"""Agentic Resource Discovery. Its real client runs in tests/frameworks."""

from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from registry.protocol.errors import InvalidRequest
from registry.web.interop.ard_queries import conditions
from tests.support.stubs import reply

CATALOG = "/.well-known/ard.json"
AGENT_TYPE = "application/a2a-agent-card+json"
ANONYMOUS = {"Authorization": ""}


@pytest.fixture
async def fleet(registry, stubs):
    for name, tag in (("Cleo", "eu"), ("ada", "us"), ("Bo", "asia")):
        skill = {"id": f"tax_{tag}", "description": f"Files tax returns in {tag}.", "tags": [tag]}
        await registry.register(stubs.agent(skill, name=name, path=f"/{tag}").url)


def names(entries):
    return [entry["displayName"] for entry in entries]


async def search(registry, text="tax returns", filter=None, **fields):
    return (await registry.http.post("/ard/search", json={"query": {"text": text, "filter": filter}, **fields})).json()


async def test_an_entry_points_at_the_agents_own_card_or_else_holds_it(start_registry, stubs):
    registry = await start_registry(public_url="https://agents.acme.test")
    skill = {"id": "refund", "examples": ["Pay order 7 back"]}
    open_agent, guarded = stubs.agent(skill, path="/open"), stubs.agent("audit", path="/guarded")
    guarded.serve_card(reply(401))
    agent = await registry.register(open_agent.url)
    await registry.register(guarded.url, card=guarded.card)

    catalog = await registry.get(CATALOG)
    assert catalog == await registry.get("/.well-known/ai-catalog.json")
    own_search, own_card, by_url, inline = catalog["entries"]
    assert (own_search["type"], own_search["url"]) == ("application/ai-registry+json", "https://agents.acme.test/ard")
    assert own_card["url"] == "https://agents.acme.test/.well-known/agent-card.json"
    assert by_url == {
        "identifier": f"urn:air:agents.acme.test:{agent['id']}",
        "displayName": "Stub",
        "type": AGENT_TYPE,
        "url": agent["card_url"],
        "description": "The agent Stub.",
        "version": "1.0.0",
        "tags": ["stub"],
        "capabilities": ["refund"],
        "representativeQueries": ["Pay order 7 back", "Handles refund."],
        "metadata": {"endpoint": f"{open_agent.url}/rpc", "binding": "JSONRPC", "namespace": "default", "hops": 0},
    }
    assert "url" not in inline
    assert inline["data"]["supportedInterfaces"] == guarded.card["supportedInterfaces"]


@pytest.mark.parametrize(("public_reads", "shown"), [(False, []), (True, ["Open"])])
async def test_without_a_token_the_catalog_shows_only_what_is_public(start_registry, stubs, public_reads, shown):
    registry = await start_registry(public_reads=public_reads)
    await registry.register(stubs.agent("echo", name="Open").url)
    await registry.register(stubs.agent("payroll", name="Secret", path="/hr").url, namespace="hr")

    assert names((await registry.get(CATALOG))["entries"][2:]) == ["Open", "Secret"]
    assert names((await registry.get(CATALOG, headers=ANONYMOUS))["entries"][2:]) == shown
    assert (await registry.http.get(CATALOG, headers={"Authorization": "Bearer wrong"})).status_code == 401


async def test_the_catalogs_etag_changes_with_its_content_and_with_nothing_else(registry, stubs):
    stub = stubs.agent("echo")
    agent = await registry.register(stub.url)
    etag = (await registry.http.get(CATALOG)).headers["ETag"]

    async def status():
        return (await registry.http.get(CATALOG, headers={"If-None-Match": f'"other", W/{etag}'})).status_code

    await registry.http.patch(f"/v1/agents/{agent['id']}", json={"weight": 5})
    assert await status() == 304
    stub.card["version"] = "2.0.0"
    await registry.refresh(agent)
    assert await status() == 200
    assert (await registry.get(CATALOG))["entries"][2]["version"] == "2.0.0"


async def test_a_catalog_of_more_agents_than_are_sent_at_a_time_is_whole(registry, fleet, monkeypatch):
    monkeypatch.setattr("registry.web.interop.agent_list._AGENTS_AT_A_TIME", 2)
    assert names((await registry.get(CATALOG))["entries"][2:]) == ["Cleo", "ada", "Bo"]


async def test_a_followed_catalog_is_not_handed_out_but_its_agents_are_with_their_hops(registry, stubs):
    listed = {"type": AGENT_TYPE, "url": stubs.agent("echo", path="/echo").url}
    stubs.routes[CATALOG] = {"specVersion": "1.0", "entries": [listed]}
    source = await registry.register(stubs.url + CATALOG)
    await registry.settle()
    assert (await registry.agent(source))["status"] == "live"

    assert [entry["metadata"]["hops"] for entry in (await registry.get(CATALOG))["entries"][2:]] == [1]
    assert (await registry.get("/ard/agents"))["total"] == len(await registry.get("/registry/agents")) == 1


async def test_search_ranks_and_pages(registry, fleet):
    first = await search(registry, "tax returns in asia", pageSize=2)
    last = await search(registry, "tax returns in asia", pageSize=2, pageToken=first["pageToken"])

    results = first["results"] + last["results"]
    assert (names(results)[0], sorted(names(results)), "pageToken" in last) == ("Bo", ["Bo", "Cleo", "ada"], False)
    assert 100 >= results[0]["score"] > results[1]["score"] >= results[2]["score"] >= 0
    assert {result["source"] for result in results} == {f"{registry.url}/ard"}


async def test_a_search_filter_takes_any_of_a_terms_values_and_all_of_its_terms(registry, fleet):
    for filter, expected in [
        ({"tags": "eu"}, ["Cleo"]),
        ({"tags": ["eu", "us"]}, ["Cleo", "ada"]),
        ({"tags": ["eu", "us"], "capabilities": ["tax_us", "tax_asia"]}, ["ada"]),
        ({"tags": []}, []),
        ({"type": [AGENT_TYPE, "other"], "publisher": "agent.localhost", "version": "1.0.0"}, ["Bo", "Cleo", "ada"]),
        ({"type": ["application/mcp-server-card+json"]}, []),
        ({"metadata.binding": "GRPC"}, []),
        ({"metadata.namespace": "hr"}, []),
    ]:
        assert sorted(names((await search(registry, filter=filter))["results"])) == expected


async def test_the_list_filters_sorts_and_pages(registry, fleet):
    for params, expected in [
        ({}, ["Cleo", "ada", "Bo"]),
        ({"orderBy": "displayName"}, ["ada", "Bo", "Cleo"]),
        ({"orderBy": "created_at DESC"}, ["Bo", "ada", "Cleo"]),
        (
            {"filter": f"displayName = 'O' AND type = '{AGENT_TYPE},other' AND createdAfter > 2020-01-01"},
            ["Cleo", "Bo"],
        ),
        ({"filter": "createdAfter > '9999-01-01T00:00:00Z'"}, []),
        ({"filter": 'publisherId = "acme.test"'}, []),
    ]:
        pages = [await registry.get("/ard/agents", pageSize=2, **params)]
        while token := pages[-1].get("pageToken"):
            pages.append(await registry.get("/ard/agents", pageSize=2, pageToken=token, **params))
        assert [name for page in pages for name in names(page["items"])] == expected
        assert {page["total"] for page in pages} == {len(expected)}


async def test_the_list_follows_changes_in_each_order(registry, fleet):
    async def listed():
        return [names((await registry.get("/ard/agents", orderBy=it))["items"]) for it in ("createdAt", "displayName")]

    assert await listed() == [["Cleo", "ada", "Bo"], ["ada", "Bo", "Cleo"]]
    ids = {agent["name"]: agent["id"] for agent in (await registry.get("/v1/agents"))["items"]}
    await registry.http.patch(f"/v1/agents/{ids['ada']}", json={"draining": True})
    await registry.http.delete(f"/v1/agents/{ids['Bo']}")
    assert await listed() == [["Cleo"], ["Cleo"]]


async def test_bad_input_gets_an_ard_error_with_the_cause(registry):
    async def listing(**params):
        return (await registry.http.get("/ard/agents", params=params)).json()

    for asking, cause in [
        (search(registry, " "), "query.text"),
        (search(registry, pageSize=101), "<= 100"),
        (search(registry, pageToken="x"), "`pageToken`"),
        (search(registry, limit=3), "`limit`"),
        (search(registry, filter={"tag": "eu"}), "Use: type, publisher, tags"),
        (search(registry, filter={"tags": list("abcde"), "version": list("1234")}), "Give fewer"),
        (listing(filter="tax"), "field = 'value'"),
        (listing(filter="owner = 'me'"), "Use displayName"),
        (listing(filter="createdAfter > yesterday"), "2026-01-01"),
        (listing(orderBy="score"), "`orderBy`"),
        (listing(pagesize=3), "Did you mean `pageSize`?"),
    ]:
        error = await asking
        assert error["errorCode"] == "INVALID_ARGUMENT"
        assert cause in error["message"]
    assert (await registry.http.post("/ard/explore", json={})).status_code == 501


@given(st.lists(st.sampled_from(["displayName", "createdAfter", "=", ">", "'", " ", " AND ", "2026-01-01", 'é"'])))
def test_any_filter_expression_is_read_or_refused(words):
    expression = "".join(words)
    with suppress(InvalidRequest):
        assert bool(conditions(expression, "acme.test")) == bool(expression.strip())
