import asyncio

import pytest


@pytest.fixture
async def fleet(registry, stubs):
    """Two agents that offer `convert`, and differ in all else."""
    picture = {"id": "convert", "name": "Convert a picture", "tags": ["Image", "fast"], "inputModes": ["image/png"]}
    one = stubs.agent(picture, "crop", path="/1", name="one", version="1.4.0", capabilities={"streaming": True})
    two = stubs.agent(
        {"id": "convert", "tags": ["fast"]},
        path="/2",
        name="two",
        version="2.0.0-beta.1",
        defaultOutputModes=["application/json"],
    )
    await registry.register(one.url, labels={"env": "prod", "zone": "a=b"})
    await registry.register(two.url, labels={"env": "test"})


FILTERS = {
    "": "one two",
    "tag=image": "one",
    "tag=fast&tag=image": "one",
    "tag=image&tag=stub": "",
    "input_mode=image/*": "one",
    "input_mode=text": "two",
    "output_mode=application/json": "two",
    "binding=jsonrpc": "one two",
    "binding=HTTP+JSON": "",
    "capability=streaming": "one",
    "version=>=1.2,<2": "one",
    "version=2.0.0-beta.1": "two",
    "version=1.4": "one",
    "protocol_version=1.0": "one two",
    "protocol_version=0.3": "",
    "label=env=prod&label=zone=a=b": "one",
    "label=env=prod&label=env=test": "",
    "owner=admin": "one two",
    "owner=nobody": "",
    "signed=false": "one two",
    "signed=true": "",
    "namespace=*": "one two",
    "namespace=other": "",
}


async def test_each_filter_gives_the_same_agents_in_lists_and_in_resolve(registry, fleet):
    for query, names in FILTERS.items():
        listed = (await registry.http.get(f"/v1/agents?skill=convert&{query}")).json()
        resolved = (await registry.http.get(f"/v1/resolve?skill=convert&{query}")).json().get("matches", [])

        assert " ".join(agent["name"] for agent in listed["items"]) == names, query
        assert " ".join(sorted(match["name"] for match in resolved)) == names, query
        assert listed["total"] == len(names.split())


async def test_a_skill_resolves_by_its_name_too(registry, fleet):
    [match] = (await registry.get("/v1/resolve", skill="convert_a_PICTURE"))["matches"]

    assert match["skill"] == {"id": "convert", "name": "Convert a picture"}


async def test_skills_and_tags_count_live_agents_and_follow_changes(registry, fleet):
    async def counts(path, key, **filters):
        return {
            it[key].lower(): (it["live_agents"], it["agents"]) for it in (await registry.get(path, **filters))["items"]
        }

    assert await counts("/v1/skills", "id") == {"convert": (2, 2), "crop": (1, 1)}
    one, two = (await registry.get("/v1/agents"))["items"]
    await registry.http.patch(f"/v1/agents/{one['id']}", json={"draining": True})

    assert await counts("/v1/skills", "id") == {"convert": (1, 2), "crop": (0, 1)}
    assert await counts("/v1/tags", "tag") == {"fast": (1, 2), "image": (0, 1), "stub": (0, 1)}
    assert await counts("/v1/skills", "id", tag="image") == {"convert": (0, 1)}
    assert [it["id"] for it in (await registry.get("/v1/agents", status="live"))["items"]] == [two["id"]]
    await registry.http.delete(f"/v1/agents/{one['id']}")
    assert await counts("/v1/tags", "tag") == {"fast": (1, 1)}


@pytest.mark.parametrize("filters", [{}, {"tag": "stub"}])
async def test_paging_shows_each_agent_once_while_agents_are_renamed(registry, stubs, filters):
    fleet = {stub.url: stub for stub in (stubs.agent("tax", path=f"/{n}", name=f"m{n}") for n in range(30))}
    agents = await asyncio.gather(*map(registry.register, fleet))
    page = await registry.get("/v1/agents", limit=10, **filters)
    seen = [agent["id"] for agent in page["items"]]
    for agent, name in ((page["items"][0], "z"), (next(it for it in agents if it["id"] not in seen), "a")):
        fleet[agent["url"]].card["name"] = name
        await registry.refresh(agent)

    while page["next_cursor"]:
        page = await registry.get("/v1/agents", limit=10, cursor=page["next_cursor"], **filters)
        seen += [agent["id"] for agent in page["items"]]

    assert sorted(seen) == sorted(agent["id"] for agent in agents)


async def test_a_wrong_query_is_refused_with_its_cause(registry, fleet):
    causes = {
        "/v1/resolve?skill=convert&tags=image": "Did you mean `tag`?",
        "/v1/resolve": "`skill`",
        "/v1/resolve?skill=a&skill=b": "twice",
        "/v1/agents?limit=501": "500",
        "/v1/agents?cursor=nonsense": "`cursor`",
        "/v1/agents?status=dead": "status",
        "/v1/agents?version=>>1": "range",
        "/v1/agents?label=env": "key=value",
    }
    for path, cause in causes.items():
        refusal = await registry.http.get(path)
        assert (refusal.status_code, refusal.headers["content-type"]) == (400, "application/problem+json"), path
        assert cause in refusal.json()["detail"]


async def test_a_refused_name_is_explained_in_words(registry):
    for fields, words in (({"namespace": "Billing"}, "lower-case"), ({"labels": {"a=b": ""}}, "no `=`")):
        refusal = await registry.http.post("/v1/agents", json={"url": "http://127.0.0.1:1", **fields})
        assert words in refusal.json()["detail"]
