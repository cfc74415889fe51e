"""Finding calls: the filters, paging, and who sees what."""

import random
from datetime import UTC, datetime

import pytest

from registry.store import calls as store
from tests.call_log.parts import calls, ids, log_call, replica

TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"


@pytest.mark.on_both_databases
async def test_any_filters_and_pages_give_what_a_plain_search_of_all_calls_gives(registry, monkeypatch):
    monkeypatch.setattr(store, "_FEW_ROWS", 20)  # so that each index is chosen at times
    draw, owners, outcomes = random.Random(1), ("ann", "bob", "cy"), ("succeeded", "failed", "not_delivered")
    for number in range(120):
        skill, tried = draw.choice(("echo", "sum")), draw.sample(range(4), draw.choice((0, 1, 1, 3)))
        attempts = [(replica(f"agent{n}", owners[n % 2], skill), draw.choice(outcomes)) for n in tried]
        trace = {"traceparent": f"00-{TRACE}-00f067aa0ba902b7-01"} if number % 7 == 0 else {}
        options = {"namespace": draw.choice(("default", "pay")), "request_id": f"r{number % 9}", "trace_headers": trace}
        if number % 5 == 0 and attempts:
            log_call(registry, attempts[0][0].owner, attempts[0], skill=skill, sample=True, **options)
        else:
            log_call(registry, draw.choice(owners), *attempts, skill=skill, **options)
        registry.clock.advance(1)
    everything = await calls(registry, limit=500)
    viewers = {None: None} | {name: await registry.new_token(name, namespaces=["*"]) for name in ("ann", "cy")}
    times = [call["at"] for call in everything]
    choices = {"skill": ("echo", "sum"), "namespace": ("pay",), "caller": owners, "outcome": outcomes}
    choices |= {"agent_id": ("agent0", "agent1"), "request_id": ("r1",), "trace_id": (TRACE,)}
    choices |= {"since": times[60:], "until": times[:60], "source": ("gateway", "sample")}
    choices |= {"attempt": ("decisive", "failed")}

    def fits(call, viewer, name, value):
        attempts = [tried for tried in call["attempts"] if viewer in (None, call["caller"], tried["owner"])]
        if name == "attempt":
            attempts = [tried for tried in attempts if filters.get("agent_id") in (None, tried["agent_id"])]
            if value == "failed":
                return any(tried["outcome"] != "succeeded" for tried in attempts)
            delivered = [tried for tried in call["attempts"] if tried["outcome"] != "not_delivered"]
            return not call["attempts"] or (delivered or call["attempts"])[-1] in attempts
        if name in ("since", "until"):
            began, bound = datetime.fromisoformat(call["at"]), datetime.fromisoformat(value)
            return began >= bound if name == "since" else began < bound
        if name == "caller" and call["source"] == "sample":
            return False
        if name == "viewer":
            return viewer in (None, call["caller"]) or attempts
        return any(tried[name] == value for tried in attempts) if name == "agent_id" else call[name] == value

    assert len(everything) == 120 and times == sorted(times, key=datetime.fromisoformat, reverse=True)
    for _ in range(30):
        viewer = draw.choice(list(viewers))
        filters = {name: draw.choice(choices[name]) for name in draw.sample(list(choices), draw.randint(0, 3))}
        wanted = [*filters.items(), ("viewer", viewer)]
        found, cursor = [], {}
        while cursor is not None:
            page = await registry.get("/v1/calls", headers=viewers[viewer], limit=25, **filters, **cursor)
            found += [call["id"] for call in page["items"]]
            cursor = page["next_cursor"] and {"cursor": page["next_cursor"]}
        assert found == [call["id"] for call in everything if all(fits(call, viewer, *pair) for pair in wanted)], wanted


@pytest.mark.on_both_databases
async def test_an_agents_owner_sees_only_its_own_attempts(registry):
    attempts = (
        (replica("a", "ann"), "failed", "Ann's disk is full"),
        (replica("b", "bob"), "failed", "Bob's key expired"),
    )
    call_id = log_call(registry, "shop", *attempts, task_id="bobs-task")

    async def seen_by(name, **rights):
        reply = await registry.http.get(f"/v1/calls/{call_id}", headers=await registry.new_token(name, **rights))
        call = reply.json()
        return call.get("code") or ([tried["agent_id"] for tried in call["attempts"]], call["reason"], call["task_id"])

    assert await seen_by("shop") == (["a", "b"], "Bob's key expired", "bobs-task")
    assert await seen_by("bob") == (["b"], "Bob's key expired", "bobs-task")
    assert await seen_by("ann") == (["a"], None, None)
    assert await seen_by("cy") == await seen_by("away", owner="shop", namespaces=["hr"]) == "not_found"
    only_calls = {"namespaces": ["hr"], "call_namespaces": ["default"]}
    assert await seen_by("blind", owner="shop", **only_calls) == ([], "Bob's key expired", "bobs-task")
    assert await seen_by("other", owner="bob", **only_calls) == "not_found"
    assert await ids(registry, await registry.new_token("prying", owner="shop", **only_calls), agent_id="a") == []


@pytest.mark.on_both_databases
async def test_odd_text_is_kept_as_text_and_odd_queries_get_a_clear_answer(registry):
    log_call(registry, "shop", namespace="\0", skill="\ud800'\"\0" + "长" * 5000)
    log_call(registry, "shop", (replica("a", version="v" * 5000), "failed", "\0\ud800" + "é" * 5000), task_id="\0")

    failed, refused = await calls(registry)

    assert (refused["namespace"], refused["skill"]) == ("\ufffd", "\ufffd'\"\ufffd" + "长" * 196)
    assert failed["reason"] == "\ufffd\ufffd" + "é" * 297 + "…"
    odd = {
        "since": "noon",
        "skill": "\0",
        "cursor": "YWZ0ZXI6AA",
        "outcome": "fine",
        "trace_id": "1",
        "request_id": " ",
    }
    for name, value in odd.items():
        assert (await registry.http.get("/v1/calls", params={name: value})).json()["code"] == "invalid_request"
    assert (await registry.http.get("/v1/calls/%00")).status_code == 404
    first, last = (datetime(year, 1, 2, tzinfo=UTC).isoformat() for year in (1, 9999))
    assert [len(await calls(registry, since=since, until=last)) for since in (first, last)] == [2, 0]
