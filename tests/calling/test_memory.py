"""A finished call holds nothing, so memory does not wait for the garbage collector."""

import gc
import weakref

import pytest

from registry.calling.attempt import Attempt
from tests.support.harness import eventually
from tests.web.gateway.parts import task


@pytest.mark.parametrize("limit", [0, 2])
@pytest.mark.parametrize("stream", [False, True])
async def test_a_message_and_its_reply_are_freed_at_once(path, scripted, cleanup, monkeypatch, stream, limit):
    async def answer(request, call):
        return [task("completed", "hello")] if "Stream" in call["method"] else task("completed", "hello")

    def run(attempt, run=Attempt.run):
        attempts.append(weakref.ref(attempt))
        return run(attempt)

    await scripted(answer, max_tasks=limit)
    attempts = []
    monkeypatch.setattr(Attempt, "run", run)
    gc.disable()
    cleanup.callback(gc.enable)

    assert (await path.call("echo", "hi", stream=stream)).text == "hello"

    assert attempts
    await eventually(lambda: not any(attempt() for attempt in attempts))
