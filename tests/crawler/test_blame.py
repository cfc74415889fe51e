"""Whose fault a silence is, and who it is that answers."""

import asyncio
import errno
import json
import socket

import pytest

from registry.crawler.outage import OutageDetector
from registry.store import schedule
from tests.support.stubs import hang, jsonrpc, reply


async def start_fleet(registry, start_stubs, *, hosts, each):
    servers = [await start_stubs() for _ in range(hosts)]
    fleet = [server.agent("tax", path=f"/{number}") for server in servers for number in range(each)]
    await asyncio.gather(*(registry.register(stub.url, wait=0) for stub in fleet))
    await registry.settle()
    await registry.settle(after=100)
    return fleet


async def test_when_many_hosts_fall_silent_the_verdicts_stand_as_stale_for_five_minutes(start_registry, start_stubs):
    registry = await start_registry(probe_timeout=1, check_interval=100, crawler=False)
    for stub in await start_fleet(registry, start_stubs, hosts=6, each=4):
        stub.serve_endpoint(hang)

    await registry.settle(after=100)
    during = await registry.get("/v1/resolve", skill="tax", limit=100)
    assert ([match["stale"] for match in during["matches"]], during["stale"]) == ([True] * 24, True)

    await registry.settle(after=301)
    assert await registry.resolve("tax") == "no_live_agent"


async def test_one_host_that_hangs_is_no_outage_and_shields_no_other_agent(start_registry, start_stubs):
    registry = await start_registry(probe_timeout=1, check_interval=100, crawler=False)
    crowd = await start_fleet(registry, start_stubs, hosts=1, each=30)
    another, *_ = await start_fleet(registry, start_stubs, hosts=3, each=1)
    for stub in [*crowd, another]:
        stub.serve_endpoint(hang)

    await registry.settle(after=100)

    answer = await registry.get("/v1/resolve", skill="tax", limit=100)
    assert (len(answer["matches"]), answer["stale"]) == (2, False)


@pytest.mark.parametrize(
    ("fleet", "hosts", "answers_every", "is_outage"),
    [(100, 100, 0, True), (100, 5, 0, True), (100, 4, 0, False), (8, 8, 0, False), (100, 100, 4, False)],
)
def test_an_outage_is_silence_from_many_hosts_and_no_answer_from_any(fleet, hosts, answers_every, is_outage):
    detector = OutageDetector()
    for number in range(1, fleet + 1):
        silent = not answers_every or number % answers_every > 0
        detector.note(str(number), str(number % hosts), silent=silent, started=number, now=number + 1)

    assert detector.excuses(started=fleet) == is_outage


def test_the_end_of_an_outage_still_excuses_the_checks_that_began_within_it():
    detector = OutageDetector()
    for number in range(20):
        detector.note(str(number), str(number), silent=True, started=0, now=3)

    detector.note("0", "0", silent=False, started=10, now=10)

    assert (detector.excuses(started=9), detector.excuses(started=11)) == (True, False)


@pytest.mark.parametrize("host", ["127.0.0.1", "a.example"])
async def test_the_registrys_own_lack_of_descriptors_is_logged_and_blamed_on_no_agent(
    start_registry, stubs, monkeypatch, caplog, host
):
    addresses = ["127.0.0.1"]

    async def resolver(name):
        return addresses

    def no_socket(*args, **kwargs):
        raise OSError(errno.EMFILE, "Too many open files")

    registry = await start_registry(crawler=False, resolver=resolver)
    stubs.agent("tax").card["supportedInterfaces"][0]["url"] = f"http://{host}:{stubs.port}/rpc"
    agent = await registry.register(f"http://{host}:{stubs.port}", wait=0)
    await registry.settle()
    await stubs.stop()  # so that no connection is left to reuse
    await stubs.start()

    with monkeypatch.context() as patch:
        patch.setattr(socket, "socket", no_socket)
        addresses.clear()  # all that the system's resolver says when it cannot open a socket
        await registry.settle(after=9)
    during = await registry.agent(agent)
    assert (during["status"], during["stale"]) == ("live", True)
    assert any("open files (ulimit -n" in getattr(record, "cause", "") for record in caplog.records)

    addresses.append("127.0.0.1")
    await registry.settle(after=9)
    assert not (await registry.agent(agent))["stale"]


async def test_a_leased_agent_that_is_too_busy_to_answer_is_degraded_for_two_minutes(start_registry, stubs, cleanup):
    registry = await start_registry(probe_timeout=1.5, check_interval=3600)
    stub = stubs.agent("tax")
    agent = await registry.register(stub.url, lease_seconds=3600)
    renewals = []

    async def hold_the_lease():
        while True:
            renewals.append(await registry.http.put(f"/v1/leases/{agent['lease']['id']}?hold=25"))

    cleanup.callback(asyncio.create_task(hold_the_lease()).cancel)
    await asyncio.sleep(0.3)  # so that the heartbeat is held before the silence begins
    stub.serve_endpoint(hang)
    busy = await registry.refresh(agent)
    assert (busy["status"], busy["degraded"], busy["stale"], len(renewals)) == ("live", True, False, 1)
    assert "too busy" in busy["reason"]
    assert (await registry.get("/v1/resolve", skill="tax"))["matches"][0]["weight"] == 0

    registry.clock.advance(120)
    after = await registry.refresh(agent)
    assert (after["status"], after["degraded"]) == ("down", False)


@pytest.mark.parametrize(("fate", "status"), [("recovers", "live"), ("is killed", "down"), ("freezes", "down")])
async def test_a_busy_agent_is_judged_at_once_when_it_recovers_or_dies(start_registry, stubs, fate, status):
    registry = await start_registry(probe_timeout=0.5, check_interval=3600)
    stub = stubs.agent("tax")
    agent = await registry.register(stub.url, lease_seconds=3600)

    async def renew_and_hang(request):
        await asyncio.shield(registry.http.put(f"/v1/leases/{agent['lease']['id']}"))
        await hang(request)

    stub.serve_endpoint(renew_and_hang)
    assert (await registry.refresh(agent))["degraded"]

    registry.clock.advance(15)
    stub.serve_endpoint(jsonrpc("GetTask") if fate == "recovers" else hang)
    if fate == "is killed":
        await stubs.stop()
    after = await registry.refresh(agent)
    assert (after["status"], after["degraded"], after["stale"]) == (status, False, False)


async def test_a_frozen_agent_is_down_after_one_check_though_its_lease_is_current(start_registry, stubs):
    registry = await start_registry(probe_timeout=0.3, check_interval=3600)
    stub = stubs.agent("tax")
    agent = await registry.register(stub.url, lease_seconds=3600)

    stub.serve_endpoint(hang)

    assert (await registry.refresh(agent))["status"] == "down"


NEWCOMERS = {
    "a guarded card": (reply(401), jsonrpc("GetTask")),
    "a card elsewhere": (reply(404), jsonrpc("GetTask")),
    "a sign-in page": (reply(401, "<html>"), reply(401, "<html>")),
    "a failing card": (reply(503), jsonrpc("GetTask")),
    "the same ETag": (
        lambda request: reply(304 if "If-None-Match" in request.headers else 403)(request),
        jsonrpc("GetTask"),
    ),
}


@pytest.mark.parametrize("newcomer", NEWCOMERS)
async def test_an_agent_that_was_down_stays_down_until_its_card_is_served_again(registry, stubs, newcomer):
    stub = stubs.agent("tax")
    stub.serve_card(reply(200, json.dumps(stub.card), ETag='"1"'))
    agent = await registry.register(stub.url)
    await stubs.stop()
    assert (await registry.refresh(agent))["status"] == "down"

    stub.serve_card(NEWCOMERS[newcomer][0])
    stub.serve_endpoint(NEWCOMERS[newcomer][1])
    await stubs.start()
    for _ in range(2):
        assert "until its card is served again" in (await registry.refresh(agent))["reason"]
    assert await registry.resolve("tax") == "no_live_agent"

    stubs.agent("tax")
    assert (await registry.refresh(agent))["status"] == "live"


async def test_a_live_agent_is_stale_while_no_card_shows_who_answers(registry, stubs):
    stub = stubs.agent("tax")
    agent = await registry.register(stub.url)

    stub.serve_card(reply(401))
    during = await registry.refresh(agent)
    assert (during["status"], during["stale"]) == ("live", True)

    stub.serve_card(stub.card)
    assert not (await registry.refresh(agent))["stale"]


async def test_a_card_that_was_sent_stands_after_the_agent_has_been_down(registry, stubs):
    stub = stubs.agent("tax")
    stub.serve_card(reply(401))
    agent = await registry.register(stub.url, card=stub.card)
    await stubs.stop()
    await registry.refresh(agent)

    await stubs.start()

    back = await registry.refresh(agent)
    assert (back["status"], back["stale"]) == ("live", False)


@pytest.mark.on_both_databases
async def test_the_latest_times_when_no_crawler_ran_are_kept(start_registry, monkeypatch):
    monkeypatch.setattr(schedule, "_GAPS_KEPT", 2)
    registry = await start_registry(crawler=False)

    async def minutes():
        return [
            round((end - start).total_seconds() / 60) for start, end in await registry.operations.health.crawl_gaps()
        ]

    for absence in (0, 60, 2, 120, 180):
        await registry.settle(after=absence)
    assert await minutes() == [2, 3]

    registry.clock.advance(240)
    assert await minutes() == [2, 3, 4]
