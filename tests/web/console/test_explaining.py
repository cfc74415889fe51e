"""The pages that say what went wrong, where, and since when."""

import asyncio
import html
import re
from datetime import UTC, datetime

from hypothesis import given
from hypothesis import strategies as st

from registry.operations.usage import UsageOverTime
from registry.protocol.usage import UsagePoint
from registry.web.console import paging
from registry.web.console.calls import time_line
from registry.web.console.diagnosis import failure_run
from registry.web.console.differences import differences
from registry.web.console.periods import Period
from registry.web.console.traffic import Traffic
from tests.call_log.parts import answering, completed, log_call, replica, send, task
from tests.support.typed_cards import typed_skills
from tests.web.console.conftest import words_in

TRACE = {"traceparent": "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"}


def links(page, pattern):
    return [html.unescape(address) for address in re.findall(f'href="(/calls\\?[^"]*)"[^>]*{pattern}', page.text)]


async def listed(visitor, address):
    return re.findall('<tr id="call-(.*?)"', (await visitor.get(address)).raise_for_status().text)


async def counts_that_lead_to_their_calls(visitor, page):
    without_charts = re.sub('(?s)<div class="chart".*?</div>', "", page.text)
    counts = re.findall(r'href="(/calls\?[^"]*)"[^>]*>(?:<strong>)?(\d+)(?: (?!ms)|<)', without_charts)
    for address, count in counts:
        assert len(await listed(visitor, html.unescape(address))) == int(count), address
    return len(counts)


async def test_a_skills_page_names_the_fault_and_each_count_leads_to_its_calls(registry, stubs, admin):
    async def expired(request):
        return task("FAILED", "Model <b>key</b> expired")

    schema = {"type": "object", "required": ["lines"], "properties": {"lines": {"items": {"$ref": "#/$defs/line"}}}}
    schema["$defs"] = {"line": {"properties": {"currency": {"enum": ["EUR", "USD"]}}}}
    card = typed_skills({"id": "echo", "input": schema})
    del card["capabilities"]["streaming"]
    await registry.register(answering(stubs, completed, version="1.4.0", **card).url, max_tasks=4)
    canary = await registry.register(answering(stubs, expired, name="Canary", version="1.5.0", **card).url)
    registry.clock.advance(61 - registry.clock() % 60)
    for version in ("1.4.0",) * 4 + ("1.5.0",) * 3:
        await send(registry.http, query=f"?version={version}")
    await registry.operations.usage.flush()
    minute = f"{datetime.fromtimestamp(registry.clock(), UTC):%H:%M}"
    registry.clock.advance(90 * 60)

    page = await admin.get("/skills/default/Echo?span=2h")
    for said in (
        "Some calls fail 3 of 7 calls have failed since",
        "Version 1.5.0 is at fault",
        "3 of its 3 attempts failed",
        f"The commonest cause is at Canary 1.5.0 ({canary['url'].removeprefix('http://')[:39]}…): Model <b>key</b>",
        "of 4 in use",
        "lines[].currency EUR | USD",
        '"parts":[{"data":{"lines":[{}]}}]',
    ):
        assert said in words_in(page)
    assert await counts_that_lead_to_their_calls(admin, page) >= 7
    assert len(await listed(admin, links(page, "data-tip")[0])) == 7

    since, until = (datetime.fromtimestamp(registry.clock() - ago * 60, UTC).isoformat() for ago in (95, 85))
    then = await admin.words(f"/agents/{canary['id']}", since=since, until=until)
    assert re.search(f"3 calls 100% failed ?up to 3 in 1 min.*key</b> expired.*Latest: .* {minute}", then)
    assert "No call is on record in the last 1h" in await admin.words("/skills/default/echo")
    assert (await admin.get("/skills/default/echo?since=2999-01-01T00:00:00Z")).status_code == 400


async def test_a_replicas_counts_tell_the_calls_that_it_passed_on_from_those_that_it_answered(registry, stubs, admin):
    busy = await registry.register(answering(stubs, 429, version="2").url, labels={"zone": "a"})
    await registry.register(answering(stubs, completed, version="1").url)
    await send(registry.http, query="?prefer=zone=a")
    await send(registry.http, query="?version=1")
    await send(registry.http, query="?version=2")

    page = await admin.get("/skills/default/echo")
    assert re.search("1 call, 100% failed ?2 failed attempts", words_in(page))
    assert await counts_that_lead_to_their_calls(admin, page) >= 12
    page = await admin.get(f"/agents/{busy['id']}")
    assert re.search("HTTP 429.*Latest: .*? 2 calls", words_in(page))
    assert len(re.findall('class="chip" href="/calls/', page.text)) == 2
    assert await counts_that_lead_to_their_calls(admin, page) >= 4


async def test_a_task_that_fails_minutes_later_counts_in_the_bar_that_lists_its_call(registry, stubs, admin):
    async def working(request):
        return task("WORKING")

    slow = answering(stubs, working, version="2")
    await registry.register(slow.url)
    await registry.register(answering(stubs, completed, version="1").url)
    started = (await send(registry.http, query="?version=2", configuration={"returnImmediately": True})).json()
    for _ in range(3):
        await registry.operations.usage.flush()
        registry.clock.advance(60)
        await send(registry.http, query="?version=1")
    for its_task in slow.tasks.values():
        its_task["status"]["state"] = "TASK_STATE_FAILED"
    poll = {"jsonrpc": "2.0", "id": 1, "method": "GetTask", "params": {"id": started["result"]["task"]["id"]}}
    await registry.http.post("/call/default/echo/", json=poll)
    await registry.node.call_log.flush()

    page = await admin.get("/skills/default/echo")
    assert "Some calls fail 1 of 4 calls has failed since" in words_in(page)
    bar = links(page, 'data-tip="1 call, 1 failed')[0]
    assert len(await listed(admin, f"{bar}&outcome=failed")) == 1


async def test_the_list_of_skills_marks_one_whose_calls_all_fail(registry, stubs, admin):
    await registry.register(answering(stubs, 401).url)
    await registry.register(answering(stubs, completed, skill="sum").url)
    for _ in range(10):
        await send(registry.http)
    await registry.operations.usage.flush()
    assert re.findall("Its calls fail (\\w+)", await admin.words("/skills")) == ["echo"]


async def test_a_call_that_waited_shows_its_replica_while_it_runs(registry, admin):
    call = registry.node.call_log.begin("shop", "default", "echo")
    call.write_at = 0
    assert "Waits for a free replica" in await admin.words("/calls")
    call.begin_attempt(replica("freed"))
    await asyncio.sleep(1)
    assert "freed" in await admin.words("/calls")


async def test_a_time_at_the_end_of_the_calendar_is_taken(registry):
    for path in ("/calls", "/audit", "/v1/calls", "/v1/audit"):
        for time in ("9999-12-31T23:59:59-05:00", "0001-01-01T00:00:00+05:00"):
            assert (await registry.http.get(path, params={"until": time})).status_code == 200


async def test_a_call_shows_its_attempts_and_its_trace_to_those_who_may_see_them(registry, admin, visit, monkeypatch):
    monkeypatch.setattr(paging, "ROWS", 2)
    tried = (replica("first", "hr"), "not_delivered", "Too busy"), (replica("second", "pay"), "failed", "No paper")
    ids = [
        log_call(registry, "shop", *tried, trace_headers=TRACE),
        log_call(registry, "pay", (replica("third", skill="print"), "succeeded"), trace_headers=TRACE),
        log_call(registry, "shop"),
    ]
    first_page = await admin.get("/calls?namespace=default")
    assert await listed(admin, first_page.url) + await listed(admin, links(first_page, ">Next")[0]) == ids[::-1]
    assert re.search(
        "Attempts 2 .*Too busy.*No paper.*its trace 2 .* print by pay", await admin.words(f"/calls/{ids[0]}")
    )

    hr = await visit(registry, await registry.new_token("hr"))
    for path in ("/calls", f"/calls/{ids[0]}"):
        shown = await hr.words(path)
        assert ("first" in shown, re.search("second|No paper|print", shown)) == (True, None)
    assert (await hr.get(f"/calls/{ids[1]}")).status_code == 404


async def test_an_older_card_is_shown_with_its_whole_difference(registry, stubs, admin):
    long = "Adds numbers. " + "It is careful. " * 50
    stub = stubs.agent({"id": "sum", "description": long + "Quickly."})
    agent = await registry.register(stub.url)
    stub.card["skills"][0]["description"] = long.replace("Adds", "Halves") + "Slowly \ud83d."
    stub.card["supportedInterfaces"][0]["protocolVersion"] = "0.3"
    await registry.refresh(agent)

    newest, oldest = re.findall('href="(/agents/\\w+/cards.*?)"', (await admin.get(f"/agents/{agent['id']}")).text)
    marked = re.findall("<(?:del|ins)>(\\w[\\w.]*)<", (await admin.get(newest)).text)
    assert sorted(marked) == ["0.3", "1.0", "Adds", "Halves", "Quickly", "Slowly"]
    assert re.search("No earlier card.*Quickly", words_in(await admin.get(oldest)))


async def test_typed_filters_are_exact_and_add_up(registry, stubs, admin):
    ids = []
    for number, (env, team) in enumerate([("prod", "team-1"), ("production", "team-10"), ("prod", "team-10")]):
        agent = await registry.register(stubs.agent("tax", path=f"/{number}").url, labels={"env": env, "team": team})
        ids.append(agent["id"])
    for typed, found in [("env=prod", "02"), ("team-1", "0"), ("owner=admin env=prod team-10", "2"), ("owner=ad", "")]:
        assert await admin.rows(q=typed) == [ids[int(number)] for number in found], typed


@given(st.lists(st.sampled_from(" SF"), min_size=60, max_size=60))
def test_the_run_of_failures_is_the_latest_that_five_clean_minutes_do_not_break(minutes):
    def point(minute, mark):
        counts = {"resolves": 0, "calls": 1, "failures": int(mark == "F"), "mean_seconds": 1, "max_seconds": 1}
        return UsagePoint(start=datetime.fromtimestamp(minute * 60, UTC), **counts)

    points = [point(minute, mark) for minute, mark in enumerate(minutes) if mark != " "]
    run = failure_run(Traffic(UsageOverTime(60, points, {}, [], []), Period(0, 3600)))
    latest = re.search(r"(F(?:(?: *S){0,4} *F)*)[ S]*$", "".join(minutes))
    assert (run and (run.since, run.until, run.failures, run.goes_on)) == (
        latest
        and (latest.start(1) * 60, latest.end(1) * 60, latest[1].count("F"), minutes[latest.end(1) :].count("S") < 2)
    )


@given(st.lists(st.tuples(st.floats(0, 1e6), st.floats(0, 1e6))))
def test_every_step_shows_within_its_time_line(steps):
    assert all(bar.x >= -1e-9 and bar.width >= 0.5 and bar.x + bar.width <= 100.001 for bar in time_line(steps))


documents = st.recursive(
    st.none() | st.booleans() | st.sampled_from(["a", "b", 0, 1]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["id", "x"]), inner),
    max_leaves=6,
)


@given(documents, documents)
def test_two_documents_differ_only_if_a_difference_is_shown(old, new):
    assert bool(list(differences(old, new))) == (old != new)
