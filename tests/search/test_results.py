"""Filters, visibility, liveness, replicas, paging and bad input."""

import asyncio

from tests.support.harness import eventually

WEATHER = {"id": "forecast", "description": "Get the weather forecast for a city."}
PAYROLL = {"id": "payroll", "description": "Pay salaries for the month.", "tags": ["salaries"]}


async def test_replicas_show_as_one_result_and_all_resolve(shelf):
    agents = [await shelf.add(WEATHER, name=f"Worker {name}") for name in ("Alpha", "Bravo", "Kilo")]
    await shelf.drain(agents[0])
    page = await shelf.get("search", q="weather forecast")
    assert (page["total"], page["items"][0]["replicas"]) == (1, 2)
    matches = (await shelf.get("resolve", q="weather forecast"))["matches"]
    assert {match["agent_id"] for match in matches} == {agent["id"] for agent in agents[1:]}
    assert (await shelf.get("search", q="Kilo"))["items"][0]["agent_id"] == agents[2]["id"]


async def test_a_question_gets_the_preferred_replica_first(lexical):
    near, far = [await lexical.add(WEATHER, registration={"labels": {"zone": zone}}) for zone in "ab"]
    matches = (await lexical.get("resolve", q="weather forecast", prefer="zone=a"))["matches"]
    assert [(match["agent_id"], match.get("fallback", False)) for match in matches] == [
        (near["id"], False),
        (far["id"], True),
    ]


async def test_an_agent_shows_once_with_its_best_skill(shelf):
    await shelf.add({"id": "history", "description": "Past weather."}, WEATHER)
    assert await shelf.found("weather forecast") == ["forecast"]


async def test_the_index_follows_each_change_at_once(shelf):
    agent = await shelf.add(WEATHER)
    assert await shelf.resolved("weather forecast") == "forecast"

    agent["stub"].card["skills"][0] |= PAYROLL | {"name": "payroll"}
    await shelf.http.post(f"/v1/agents/{agent['id']}/refresh?wait=30")
    assert (await shelf.resolved("weather forecast"), await shelf.resolved("pay salaries")) == ("no_match", "payroll")

    await shelf.http.delete(f"/v1/agents/{agent['id']}")
    assert await shelf.found("pay salaries", status="any") == []


async def test_a_skill_that_fits_but_is_down_is_not_replaced_by_a_worse_one(shelf):
    await shelf.add({"id": "climate", "description": "Climate statistics of a city."})
    await shelf.drain(agent := await shelf.add(WEATHER))
    refusal = await shelf.get("resolve", q="weather forecast for a city")
    assert (refusal["code"], refusal["agents"][0]["agent_id"]) == ("no_live_agent", agent["id"])
    assert "forecast" not in await shelf.found("weather forecast")
    assert (await shelf.get("search", q="weather forecast", status="any"))["items"][0]["status"] == "draining"


async def test_a_new_version_of_the_skill_stands_in_for_a_drained_one(shelf):
    await shelf.drain(await shelf.add(WEATHER))
    new = await shelf.add(WEATHER | {"description": "Get the weather forecast for a city, now with wind and tides."})
    assert (await shelf.get("resolve", q="weather forecast"))["matches"][0]["agent_id"] == new["id"]


async def test_filters_and_liveness_apply_before_the_cut(lexical):
    crowd = [{"id": f"weather{number}", "description": "Weather, weather."} for number in range(400)]
    crowded = await lexical.add(*crowd)
    await lexical.add({"id": "far", "description": "Much else, and then some weather too.", "tags": ["rare"]})
    assert await lexical.found("weather", tag="rare", limit=1) == ["far"]
    assert (await lexical.found("weather"))[1:] == ["far"]
    await lexical.drain(crowded)
    assert await lexical.found("weather", limit=1) == ["far"]


async def test_filters_apply_to_meaning_too(hybrid):
    await hybrid.add(WEATHER)
    await hybrid.add({"id": "storms", "description": "Warns of storms and rain."}, registration={"labels": {"a": "b"}})
    assert await hybrid.found("天气预报", label="a=b") == ["storms"]


async def test_an_unreadable_namespace_changes_no_reply(shelf):
    await shelf.add({"id": "holidays", "description": "Count the holidays for the month."})
    token = await shelf.http.post("/v1/tokens", json={"name": "r", "role": "reader", "namespaces": [shelf.namespace]})
    headers = {"Authorization": f"Bearer {token.json()['token']}"}

    async def replies():
        asked = [("search", "q", "salaries for the month"), ("resolve", "q", "payroll"), ("resolve", "skill", "payrol")]
        return [await shelf.get(route, headers, namespace="*", **{name: text}) for route, name, text in asked]

    before = await replies()
    await shelf.add(PAYROLL, registration={"namespace": "hidden"})
    assert await replies() == before
    assert before[0]["total"] == 1


async def test_pages_hold_each_agent_once(shelf):
    await shelf.offer({f"forecast{number}": f"Weather for zone {number}." for number in range(7)})
    seen, cursor = [], {}
    for _ in range(3):
        page = await shelf.get("search", q="weather", limit=3, **cursor)
        seen += [hit["agent_id"] for hit in page["items"]]
        cursor = {"cursor": page["next_cursor"]}
    assert (len(seen), len(set(seen)), page["total"], page["next_cursor"]) == (7, 7, 7, None)


async def test_agents_without_skills_or_cards_are_found_but_not_resolved(shelf):
    await shelf.add(name="Oracle", description="Answers riddles.")
    assert (await shelf.get("search", q="riddles"))["items"][0]["skill"] is None
    assert await shelf.resolved("answers riddles") == "no_match"

    await shelf.http.post(
        "/v1/agents?wait=30", json={"url": f"{shelf.stubs.url}/nowhere", "namespace": shelf.namespace}
    )
    assert (await shelf.get("search", q="nowhere", status="any"))["items"][0]["name"].endswith("/nowhere")


async def test_bad_questions_get_a_400_that_says_why(lexical):
    for route in ("search", "resolve"):
        for q, complaint in (("", "empty"), (" \n", "empty"), ("x" * 8001, "8,000")):
            refusal = await lexical.get(route, q=q)
            assert (refusal["status"], complaint in refusal["detail"]) == (400, True)
    assert (await lexical.get("search", q="x", cursor="nonsense"))["status"] == 400


async def test_quotes_operators_and_wildcards_are_only_text(shelf):
    await shelf.add(WEATHER)
    for q in ('"weather', "weather AND NOT (", "skill:weather*", "-weather^2 ~", "weather\x00'; --", "weather " * 1000):
        assert await shelf.found(q) == ["forecast"], q
    assert await shelf.found("*") == []


async def test_questions_and_changes_may_overlap(shelf):
    async def come_and_go(number):
        agent = await shelf.add({"id": f"zone_{number}", "description": f"Weather for zone {number}."})
        assert await shelf.resolved(f"use zone_{number}") == f"zone_{number}"
        await shelf.http.delete(f"/v1/agents/{agent['id']}")

    await asyncio.gather(*map(come_and_go, range(12)))
    assert await shelf.found("weather") == []


async def test_a_large_backlog_is_indexed_in_the_background(hybrid):
    await hybrid.add(WEATHER, *({"id": f"tax_form_{number}"} for number in range(60)))

    async def is_indexed():
        return not (await hybrid.get("search", q="weather"))["indexing"]

    assert await hybrid.resolved("weather forecast") == "forecast"
    await eventually(is_indexed, timeout=120)
    assert await hybrid.resolved("今天天气怎么样") == "forecast"
