"""Removing a team that has left."""

import pytest
from sqlalchemy import select

from registry.store.tables import metadata
from tests.support.access import status_of
from tests.support.credentials import SECRET_KEY, store_credential

LEAVING, STAYING = "leaving/team", "staying"


async def remove(registry, owner=LEAVING, **params):
    return await registry.http.delete("/v1/owners", params={"owner": owner, **params})


async def tables_naming(registry, owner):
    async with registry.node.database.read() as connection:
        contents = {name: (await connection.execute(select(table))).all() for name, table in metadata.tables.items()}
    return {name for name, rows in contents.items() if owner in repr(rows)}


async def settle_in(registry, stubs, owner, *skills, **settings):
    """Give an owner one of everything. Returns its token and its agent."""
    headers = await registry.new_token(owner, call_namespaces=["default"])
    await store_credential(registry, headers=headers)
    await registry.http.post("/v1/webhooks", json={"url": f"{stubs.url}/hook"}, headers=headers)
    await registry.http.post("/v1/sign-in-links", headers=headers)
    decision = {"namespace": "default", "owner": owner, "skill": skills[0], "state": "approved"}
    (await registry.http.post("/v1/approvals", json=decision)).raise_for_status()
    stub = stubs.agent(*skills, path=f"/{skills[0]}")
    agent = await registry.register(stub.url, lease_seconds=600, headers=headers, **settings)
    return headers, agent


@pytest.mark.on_both_databases
async def test_an_owner_goes_with_all_that_it_has_and_takes_nothing_of_anothers(start_registry, stubs):
    registry = await start_registry(secret_key=SECRET_KEY, allow_network=("127.0.0.0/8",))
    leaving, own = await settle_in(registry, stubs, LEAVING, "tax", "echo")
    staying, others = await settle_in(registry, stubs, STAYING, "payroll", "echo", callers=[LEAVING])
    for headers in (leaving, staying):
        await registry.resolve("payroll", headers=headers)
        call = {"request_id": "1", "skill": "payroll", "namespace": "default", "outcome": "failed"}
        (
            await registry.http.post("/v1/usage", json={"tallies": [], "failed_calls": [call]}, headers=headers)
        ).raise_for_status()

    planned = (await remove(registry, dry_run=True)).json()
    assert planned | {"webhooks": len(planned["webhooks"])} == {
        **{"owner": LEAVING, "dry_run": True, "tokens": [LEAVING], "sessions": 1, "agents": [own["url"]], "calls": 1},
        **{"credentials": ["crm-key"], "webhooks": 1, "approvals": ["default/tax"], "callers": [others["url"]]},
        "skills_lost": ["default/tax"],
    }
    everything = {"tokens", "agents", "credentials", "webhooks", "approvals", "call_log", "usage_series"}
    assert await tables_naming(registry, LEAVING) >= everything

    assert (await remove(registry)).json() == planned | {"dry_run": False}

    # The audit trail stays, and other owners' webhooks are still to hear that its skill has gone. Its endpoints stay
    # held, since its processes may still run.
    assert await tables_naming(registry, LEAVING) <= {"changes", "alerts", "outbox", "endpoint_holds"}
    assert await tables_naming(registry, STAYING) >= everything
    assert (await status_of(registry, leaving), await status_of(registry, staying)) == (401, 200)
    assert (await registry.agent(others))["callers"] == []
    assert (await remove(registry)).json()["code"] == "unknown_owner"


async def test_removing_an_owner_neither_locks_the_admin_out_nor_closes_agents_nor_lifts_a_block(registry, stubs):
    agent = await registry.register(stubs.agent("tax").url)
    await registry.new_token(LEAVING)
    await registry.http.post(
        "/v1/approvals", json={"namespace": "default", "owner": LEAVING, "skill": "*", "state": "blocked"}
    )

    assert [(await remove(registry, owner)).status_code for owner in ("admin", "*", "", LEAVING)] == [
        409,
        404,
        400,
        200,
    ]

    assert (await registry.agent(agent))["callers"] == ["*"]
    assert [decision["state"] for decision in (await registry.get("/v1/approvals"))["items"]] == ["blocked"]
