"""Each agent says what last proved it, and one that nothing has proved says so."""

from datetime import datetime, timedelta

import pytest

from tests.support.stubs import jsonrpc, reply


@pytest.mark.on_both_databases
async def test_an_agent_that_has_only_ever_answered_401_is_unproved(registry, stubs):
    stub = stubs.agent("echo")
    stub.serve_endpoint(reply(401))

    agent = await registry.register(stub.url)

    assert (agent["status"], agent["condition"], agent["proved_by"]) == ("live", "unproved", None)
    assert "answered 401" in agent["reason"]
    assert await registry.resolve("echo") == [agent["id"]]

    stub.serve_endpoint(jsonrpc("GetTask"))
    proved = await registry.refresh(agent)
    assert (proved["condition"], proved["proved_by"], proved["proved_at"]) == ("live", "probe", proved["checked_at"])

    stub.serve_endpoint(reply(401))
    registry.clock.advance(60)
    guarded = await registry.refresh(agent)
    assert (guarded["condition"], guarded["guarded"], guarded["proved_by"]) == ("live", True, "probe")
    assert datetime.fromisoformat(guarded["checked_at"]) - datetime.fromisoformat(guarded["proved_at"]) >= timedelta(
        seconds=59
    )
