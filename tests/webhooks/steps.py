"""What the tests of webhooks do to agents and to time."""

from tests.support.stubs import jsonrpc, reply


async def wait(registry, *pauses):
    """Let the notifier see what has happened, and again after each pause."""
    for seconds in (0, *pauses):
        registry.clock.advance(seconds)
        await registry.operations.webhooks.notifier.settle()


async def fail(registry, stub, agent):
    stub.serve_endpoint(reply(502))
    assert (await registry.refresh(agent))["status"] == "down"


async def recover(registry, stub, agent):
    stub.serve_endpoint(jsonrpc("GetTask"))
    assert (await registry.refresh(agent))["status"] == "live"


async def stop(registry, agent):
    (await registry.http.delete(f"/v1/leases/{agent['lease']['id']}")).raise_for_status()


async def decide(registry, owner, skill, state="approved"):
    decision = {"namespace": "default", "owner": owner, "skill": skill, "state": state}
    (await registry.http.post("/v1/approvals", json=decision)).raise_for_status()
