"""SIGTERM releases the lease while the agent still listens."""

import signal
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from registry import DiscoveryClient
from tests.support.agents import SdkAgent
from tests.support.processes import Process, free_port, wait_until

PRELUDE = """
import asyncio, os, signal, sys, time, httpx
from registry import DiscoveryClient

url, port, discovery = sys.argv[1], int(sys.argv[2]), DiscoveryClient()

def report(*_):
    headers = {"Authorization": "Bearer " + os.environ["AGENT_REGISTRY_TOKEN"]}
    agent = httpx.get(os.environ["AGENT_REGISTRY_URL"] + "/v1/agents/" + sys.argv[3], headers=headers).json()
    print("leases at shutdown:", agent["leases"])

def say_when_guarded():
    while type(signal.getsignal(signal.SIGTERM)).__name__ != "_ReleaseFirst":
        time.sleep(0.01)
    print("guarded")

def uvicorn_server(**options):
    import uvicorn
    from starlette.applications import Starlette

    class Server(uvicorn.Server):
        async def main_loop(self):
            say_when_guarded()
            await super().main_loop()

        async def shutdown(self, sockets):
            report()
            await super().shutdown(sockets)

    return Server(uvicorn.Config(Starlette(**options), port=port))
"""
PROGRAMS = {
    "uvicorn inside the block": """
        with discovery.register(url, shutdown_grace=0.1):
            uvicorn_server().run()
    """,
    "uvicorn with the lifespan": """
        uvicorn_server(lifespan=discovery.lifespan(url, shutdown_grace=0.1)).run()
    """,
    "uvicorn with a wrapped app": """
        server = uvicorn_server()
        server.config.app = discovery.lifespan(url, shutdown_grace=0.1).wrap(server.config.app)
        server.run()
    """,
    "a handler set inside the block": """
        with discovery.register(url, shutdown_grace=0.1):
            signal.signal(signal.SIGTERM, lambda *_: sys.exit(report()))
            say_when_guarded()
            time.sleep(100)
    """,
    "an event loop's handler": """
        async def main():
            stop = asyncio.Event()
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
            async with discovery.register(url):
                say_when_guarded()
                await stop.wait()
                report()
        asyncio.run(main())
    """,
    "a forked worker that is terminated": """
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(report()))
        with discovery.register(url, shutdown_grace=0.1).wait_live():
            if os.fork() == 0:
                signal.raise_signal(signal.SIGTERM)
            os.wait()
            say_when_guarded()
            time.sleep(100)
    """,
}


@pytest.fixture
def run(server, new_agent, api):
    """Starts a program that holds a lease, and gives it with the agent's id."""
    with ExitStack() as stack:

        def run(program):
            agent = new_agent()
            command = [sys.executable, "-c", PRELUDE + textwrap.dedent(program), agent.url, free_port(), agent.id]
            process = stack.enter_context(Process(command, env=server.client_env))
            wait_until(lambda: "guarded" in process.log and api.agent(agent.id).leases == 1)
            return process, agent.id

        yield run


@pytest.mark.parametrize("name", PROGRAMS)
def test_lease_is_gone_before_the_program_hears_of_sigterm(run, name):
    process, _ = run(PROGRAMS[name])

    process.terminate()

    reports = [line[-1] for line in process.log.splitlines() if line.startswith("leases at shutdown")]
    assert reports == (["1", "0"] if "forked" in name else ["0"]), process.log
    assert "Traceback" not in process.log


def test_program_with_no_handler_still_dies_of_sigterm(run, api):
    process, agent_id = run("discovery.register(url, shutdown_grace=0); say_when_guarded(); time.sleep(100)")

    assert process.terminate() == -signal.SIGTERM
    assert api.agent(agent_id).leases == 0


def test_handler_is_put_back_when_the_block_ends(discovery, new_agent):
    before = signal.getsignal(signal.SIGTERM)
    with discovery.register(new_agent(register=False).url):
        assert signal.getsignal(signal.SIGTERM) != before

    assert signal.getsignal(signal.SIGTERM) == before


def test_signals_can_be_left_alone(discovery, new_agent):
    def handlers():
        return signal.getsignal(signal.SIGTERM), signal.getsignal(signal.SIGURG)

    before = handlers()
    with discovery.register(new_agent(register=False).url, handle_sigterm=False) as registration:
        registration.wait_live()
        assert handlers() == before


def test_replica_that_is_terminated_under_steady_calls_fails_none(server, new_agent, skill):
    replies, stop = [], threading.Event()
    new_agent(name="New")

    def call_steadily():
        while not stop.is_set():
            replies.append(discovery.call(skill, "hi").text)

    with (
        SdkAgent(name="Old", skills=[skill], delay=0.02, register=server) as old,
        DiscoveryClient(server.url, server.token) as discovery,
        ThreadPoolExecutor() as threads,
    ):
        callers = [threads.submit(call_steadily) for _ in range(4)]
        try:
            wait_until(lambda: replies.count("Old: hi") > 5)
            old.terminate()
        finally:
            stop.set()

    assert [caller.exception() for caller in callers] == [None] * 4
    assert set(replies) == {"Old: hi", "New: hi"}


@pytest.mark.parametrize("tasks", ["streamed", "polled"])
def test_task_that_outlasts_the_grace_is_finished(server, skill, tasks):
    with (
        SdkAgent(name="Old", skills=[skill], delay=2.5, tasks=tasks, register=server) as old,
        DiscoveryClient(server.url, server.token) as discovery,
        ThreadPoolExecutor() as threads,
    ):
        reply = threads.submit(discovery.call, skill, "hi", wait=30)
        wait_until(lambda: old.runs)
        old.popen.terminate()

    assert reply.result().text == "Old: hi"
