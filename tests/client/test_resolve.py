import asyncio
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from registry import (
    AsyncDiscoveryClient,
    DiscoveryClient,
    InvalidRequest,
    NoLiveAgent,
    NoMatch,
    RegistryUnavailable,
    Unauthorized,
    UnknownSkill,
)
from registry.client.cache import UNWATCHED_SECONDS
from registry.protocol.schemas import AgentPatch, AgentRegistration, TokenRequest
from tests.client.parts import Relay
from tests.support.processes import clean_environ, free_port, wait_until


def names(discovery, skill, **filters):
    return {match.name for match in discovery.resolve_all(skill, **filters)}


def warm(discovery, relay, skill):
    wait_until(lambda: discovery.resolve(skill) and relay.count("GET /v1/watch"))


def test_resolve_gives_a_live_agent_or_says_why_not(discovery, new_agent, skill, api):
    agent = new_agent()

    match = discovery.resolve(skill.upper())

    assert (match.url, match.name, match.agent_id, match.stale) == (agent.url + "/", "Echo", agent.id, False)
    with pytest.raises(UnknownSkill) as unknown:
        discovery.resolve(skill[:-1])
    assert skill in unknown.value.suggestions
    api.update(agent.id, AgentPatch(draining=True))
    with pytest.raises(NoLiveAgent, match="draining"):
        discovery.resolve(skill)


def test_filters_narrow_the_answer_and_a_misspelt_one_is_refused(connect, new_agent, skill):
    new_agent(name="Blue", labels={"colour": "blue"}, tags=["fast", "cheap"])
    new_agent(name="Green", labels={"colour": "green"}, tags=["fast"])
    new_agent(name="Staged", namespace="staging")
    discovery = connect()

    assert names(discovery, skill, tag="fast") == {"Blue", "Green"}
    assert names(discovery, skill, tag=["fast", "cheap"], signed=False) == {"Blue"}
    assert names(discovery, skill, label={"colour": "green"}, version=">=1,<2") == {"Green"}
    assert names(connect(namespace="staging"), skill) == {"Staged"}
    with pytest.raises(InvalidRequest, match="tagg"):
        discovery.resolve(skill, tagg="fast")


def test_text_finds_an_agent_however_long_it_is(discovery, new_agent, skill):
    agent = new_agent(description="把会议记录整理成周报 and summarises meeting minutes", tags=[skill])

    for question in ("把会议记录整理成周报", "把会议记录整理成周报。" * 300):
        assert discovery.search(question, tag=skill, limit=1)[0].agent_id == agent.id
        assert discovery.resolve(q=f"{question} {skill}", tag=[skill]).agent_id == agent.id
    assert discovery.call(q=f"use {skill}", text="hi").text == "Echo: hi"
    with pytest.raises(NoMatch):
        discovery.resolve(q="launch rockets", tag=skill)


def test_warm_resolves_follow_weights_and_make_no_request(discovery, relay, new_agent, skill):
    new_agent(name="Heavy", weight=3)
    new_agent(name="Light", weight=1)
    new_agent(name="Spare", weight=0)
    discovery.resolve(skill)
    assert relay.count("GET /v1/watch") == 0
    warm(discovery, relay, skill)

    def draw_with_no_request():
        time.sleep(UNWATCHED_SECONDS)  # so that only the stream can vouch for the answer
        before = len(relay.requests)
        drawn = Counter(discovery.resolve(skill).name for _ in range(2000))
        return len(relay.requests) == before and drawn

    drawn = wait_until(draw_with_no_request)

    assert drawn.keys() == {"Heavy", "Light"}
    assert 1380 < drawn["Heavy"] < 1620  # six standard deviations


def test_cache_follows_agents_that_come_change_and_go(discovery, relay, new_agent, skill, api):
    first = new_agent(name="First", labels={"ring": "1"})
    warm(discovery, relay, skill)
    assert names(discovery, skill, label="ring=1") == {"First"}

    second = new_agent(name="Second", labels={"ring": "1"})
    wait_until(lambda: names(discovery, skill) == names(discovery, skill, label="ring=1") == {"First", "Second"})
    api.update(second.id, AgentPatch(labels={"ring": "2"}))
    wait_until(lambda: names(discovery, skill, label="ring=1") == {"First"})
    api.update(first.id, AgentPatch(draining=True))
    wait_until(lambda: names(discovery, skill) == {"Second"})
    api.remove(second.id)
    with pytest.raises(NoLiveAgent):
        wait_until(lambda: not discovery.resolve(skill))


def test_last_answer_is_given_as_stale_while_the_registry_is_away(discovery, relay, new_agent, skill, api):
    leaving, _ = new_agent(name="Leaving"), new_agent(name="Staying")
    warm(discovery, relay, skill)

    relay.cut()
    wait_until(lambda: discovery.resolve(skill).stale)
    assert discovery.call(skill, "hi").agent.stale
    with pytest.raises(RegistryUnavailable, match=r"connection refused.*agent-registry serve"):
        discovery.resolve("never asked before")

    api.remove(leaving.id)
    relay.start()
    wait_until(lambda: not discovery.resolve(skill).stale)
    assert names(discovery, skill) == {"Staying"}


def test_cache_is_fetched_again_when_the_registry_no_longer_has_its_revision(discovery, relay, new_agent, skill, api):
    leaving, _ = new_agent(name="Leaving"), new_agent(name="Staying")
    warm(discovery, relay, skill)

    relay.cut()
    api.remove(leaving.id)
    relay.spoils_revisions = True
    relay.start()

    wait_until(lambda: relay.count("GET /v1/resolve") > 1 and "GET /v1/watch" in relay.requests)
    wait_until(lambda: names(discovery, skill) == {"Staying"})


def test_frozen_registry_gets_a_stale_answer_too(server, relay, new_agent, skill):
    new_agent()
    with DiscoveryClient(relay.url, server.token) as discovery:
        discovery.resolve(skill)
        relay.flowing.clear()
        wait_until(lambda: discovery.resolve(skill).stale)
        relay.flowing.set()
        wait_until(lambda: not discovery.resolve(skill).stale)


def test_another_node_takes_over_requests_and_the_stream(connect, server, relay, new_agent, skill):
    new_agent(name="First")
    other = Relay(server.port)
    discovery = connect([f"http://127.0.0.1:{free_port()}", relay.url, other.url])
    warm(discovery, relay, skill)

    relay.cut()
    new_agent(name="Second")

    wait_until(lambda: names(discovery, skill) == {"First", "Second"} and other.count("GET /v1/watch?since="))
    wait_until(lambda: not discovery.resolve(skill).stale)
    other.cut()


def test_revoked_token_gets_no_more_answers_from_the_cache(connect, relay, new_agent, skill, api):
    new_agent()
    token = api.create_token(TokenRequest(name=skill, role="reader"))
    discovery = connect(token=token.token)
    warm(discovery, relay, skill)

    api.revoke_token(token.id)

    with pytest.raises(Unauthorized):
        wait_until(lambda: not discovery.resolve(skill))


def test_wait_covers_a_registry_and_an_agent_that_are_still_starting(discovery, relay, new_agent, skill, api):
    agent = new_agent(register=False)
    with pytest.raises(UnknownSkill):
        discovery.resolve(skill, wait=0.05)
    relay.cut()
    threading.Timer(0.1, relay.start).start()
    threading.Timer(0.2, api.register, [AgentRegistration(agent.url)]).start()

    assert discovery.call(skill, "hi", wait=30).text == "Echo: hi"


def test_watch_resumes_after_a_break_with_no_gap_or_repeat(discovery, relay, new_agent, skill, api):
    agent = new_agent()
    changes = discovery.watch(skill, since=api.resolve(skill).revision)
    api.update(agent.id, AgentPatch(weight=2))
    first = next(changes)

    relay.cut()
    api.update(agent.id, AgentPatch(weight=3))
    relay.start()
    api.remove(agent.id)

    seen = [(change.type, change.agent.weight) for change in (first, next(changes), next(changes))]
    assert seen == [("updated", 2), ("updated", 3), ("removed", 3)]
    assert next(discovery.watch(skill, since=first.revision)).agent.weight == 3


def test_watch_fails_clearly_when_it_cannot_start(connect):
    with pytest.raises(Unauthorized):
        next(connect(token="wrong").watch())
    with pytest.raises(RegistryUnavailable):
        next(connect(f"http://127.0.0.1:{free_port()}").watch())


def test_one_client_serves_many_threads_and_event_loops(server, relay, new_agent, skill):
    new_agent()
    blocking, awaiting = DiscoveryClient(relay.url, server.token), AsyncDiscoveryClient(relay.url, server.token)

    async def call_both(number):
        return blocking.call(skill, str(number)).text, (await awaiting.call(skill, str(number))).text

    with ThreadPoolExecutor(16) as threads:
        replies = list(threads.map(lambda number: asyncio.run(call_both(number)), range(32)))

    assert replies == [(f"Echo: {number}",) * 2 for number in range(32)]


def test_client_that_is_dropped_unclosed_ends_its_stream(server, relay, new_agent, skill):
    new_agent()
    discovery = DiscoveryClient(relay.url, server.token)
    warm(discovery, relay, skill)

    del discovery

    wait_until(lambda: relay.open_connections == 0)


SCRIPT = """
import os, sys, threading
from registry import DiscoveryClient

discovery, skill = DiscoveryClient(), sys.argv[1]
discovery.resolve(skill), discovery.resolve(skill)
if os.fork() == 0:
    print("child", discovery.search(skill)[0].name, flush=True)
    os._exit(0)
os.wait()

def work_on():
    threading.main_thread().join()
    print("thread", DiscoveryClient().resolve(skill).name)

threading.Thread(target=work_on).start()
"""


def test_script_can_fork_outlive_its_main_thread_and_exit_with_the_stream_open(server, new_agent, skill):
    new_agent()
    variables = clean_environ(**server.client_env | {"AGENT_REGISTRY_URL": f"http://localhost:{server.port}"})

    command = [sys.executable, "-Wignore:This process", "-c", SCRIPT, skill]  # since 3.12, a fork beside threads warns
    done = subprocess.run(command, env=variables, capture_output=True, timeout=60)

    assert (done.returncode, done.stdout, done.stderr) == (0, b"child Echo\nthread Echo\n", b"")
