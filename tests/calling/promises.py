"""Runs scripts through both paths, blocking and streamed, idempotent or not, and checks the five promises.

`python -m tests.calling.promises --scripts 20000` is the long run.
"""

import argparse
import asyncio
import logging
import re
import sys
import tempfile
from collections import Counter
from contextlib import AsyncExitStack, contextmanager
from itertools import product
from pathlib import Path
from unittest.mock import patch

from registry.calling import transport
from tests.calling.paths import ClientPath, GatewayPath
from tests.calling.scripts import BREAKS, DIALECTS, REFUSALS, Script, ScriptedAgents, answer_to
from tests.support.processes import RegistryProcess
from tests.support.stubs import CARD_PATH, StubServer, make_card

REPLICAS, MOST_RUNS = 3, 3
# A scripted agent always asks for a message or hangs up. If a busy machine delays that past the wait for
# `100 Continue`, the message is sent, and an error is then right. So here neither path stops waiting.
CONTINUE_SECONDS = 600
_PROGRAM = f"""
from registry.calling import transport
from registry.cli import main

transport.CONTINUE_SECONDS = {CONTINUE_SECONDS}
main()
"""


@contextmanager
def patient_registry(folder):
    """The agents fail on purpose, and a probe that a busy machine delays must not take them down."""
    with (
        patch.object(transport, "CONTINUE_SECONDS", CONTINUE_SECONDS),
        RegistryProcess(folder, "--probe-timeout", 30, launcher=(sys.executable, "-c", _PROGRAM)) as registry,
    ):
        yield registry


def broken_promises(script, text, got, agents, idempotent):
    runs, told_task = agents.runs[text], text in agents.told_task
    if runs > (MOST_RUNS if idempotent else 1):
        yield "once"
    if any(other != text for other in re.findall(r"<(\d+ [^>]*)>", got.text + got.error)):
        yield "private"
    elif got.state and (got.state, got.text) != (script.state, answer_to(text)):
        yield "whole"
    if got.state:
        return
    if (runs and not got.may_have_started) or (
        told_task and runs == 1 and not got.task_id and not _answers_twice(script)
    ):
        yield "honest"
    is_passing = script.fault in (None, *REFUSALS) or (script.fault in BREAKS and told_task and script.keeps_task)
    # On a busy machine a refusal can be seen late, and then it must not be trusted.
    was_late = script.fault in REFUSALS and re.search(r"after [\d.]+ s", got.error)
    if is_passing and not (was_late or _answers_twice(script)):
        yield "patient"


def _answers_twice(script):
    """So a call may fail for another's fault. It must only never get another's reply."""
    return DIALECTS[script.skill][3]


async def check_promises(registry, seeds, at_once=40):
    """For each promise, how many calls broke it and a description of the first; and how the calls ended."""
    agents, broken, examples, endings = ScriptedAgents(), Counter(), {}, Counter()
    async with AsyncExitStack() as stack:
        # A server that answers twice spoils its connections, whichever of its agents the next request is for.
        servers = {answers_twice: await StubServer().start() for answers_twice in (False, True)}
        for server in servers.values():
            stack.push_async_callback(server.stop)
        await asyncio.to_thread(_register, registry, servers, agents)
        paths = [kind(registry.url, _token(registry, kind.name)) for kind in (ClientPath, GatewayPath)]
        stranger = GatewayPath(registry.url, _token(registry, "stranger"))
        for path in (*paths, stranger):
            stack.push_async_callback(path.close)

        async def play(script, path, stream, idempotent):
            text = f"{script.seed} {path.name}{' streamed' * stream}{' idempotent' * idempotent}"
            got = await path.call(script.skill, text, stream=stream, idempotent=idempotent)
            promises = list(broken_promises(script, text, got, agents, idempotent))
            if path.name == "gateway" and got.task_id and not (stream or idempotent):
                promises += ["private"] * bool(
                    (await stranger.ask(script.skill, "tasks/get", {"id": got.task_id})).state
                )
            for promise in promises:
                broken[promise] += 1
                examples.setdefault(promise, f"{text}: {script} ran {agents.runs[text]} times, and gave {got}")
            endings[got.state or "error"] += 1
            agents.forget(text)
            for server in servers.values():
                server.requests.clear()

        async def work():
            for script in scripts:
                await asyncio.gather(*(play(script, *how) for how in product(paths, (False, True), (False, True))))

        scripts = map(Script.of, seeds)
        await asyncio.gather(*(work() for _ in range(at_once)))
    return {promise: (broken[promise], example) for promise, example in examples.items()}, endings


def _register(registry, servers, agents):
    for (skill, (binding, version, streams, answers_twice)), number in product(DIALECTS.items(), range(REPLICAS)):
        stubs = servers[answers_twice]
        stubs.routes["*"] = agents.serve
        url = f"{stubs.url}/{skill}/{number}"
        card = make_card(url, skill, name=f"{skill} {number}", capabilities={"streaming": streams})
        card["supportedInterfaces"][0] |= {"protocolBinding": binding, "protocolVersion": version}
        stubs.routes[f"/{skill}/{number}{CARD_PATH}"] = card
        assert registry.http.post("/v1/agents?wait=30", json={"url": url}).json()["status"] == "live"


def _token(registry, name):
    request = {"name": name, "role": "reader", "call_namespaces": ["default"]}
    return registry.http.post("/v1/tokens", json=request).json()["token"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scripts", type=int, default=20_000)
    parser.add_argument("--first", type=int, default=0, help="the first script's seed")
    options = parser.parse_args()
    logging.getLogger("aiohttp.server").disabled = True  # it reports each caller that hangs up
    with tempfile.TemporaryDirectory() as folder, patient_registry(Path(folder)) as registry:
        broken, endings = asyncio.run(check_promises(registry, range(options.first, options.first + options.scripts)))
    print(f"{options.scripts:,} scripts made {endings.total():,} calls: {dict(endings)}")
    for promise, (count, example) in broken.items():
        print(f"{count:,} were not {promise}. The first was {example}")
    sys.exit(bool(broken))


if __name__ == "__main__":
    main()
