"""Faults of the store give a true answer, and a log line that names them."""

import asyncio
import sqlite3
from contextlib import closing, suppress

import pytest
from sqlalchemy import event, text

from registry.protocol.errors import RegistryUnavailable
from tests.support.harness import eventually

NO_SPACE = """
    CREATE FUNCTION no_space() RETURNS trigger LANGUAGE plpgsql
    AS $$ BEGIN RAISE disk_full USING MESSAGE = 'could not extend file: No space left on device'; END $$
"""


async def execute(registry, *statements):
    async with registry.node.database.write() as (connection, _):
        for statement in statements:
            await connection.execute(text(statement))


async def is_stale(registry):
    return (await registry.get("/v1/agents"))["stale"]


async def leave_no_room(registry):
    """Returns the function that makes room again."""
    engine = registry.node.database.dialect.engine.sync_engine
    if engine.name == "postgresql":
        await execute(registry, NO_SPACE, "CREATE TRIGGER a BEFORE INSERT ON cards EXECUTE FUNCTION no_space()")
        return lambda: execute(registry, "DROP FUNCTION no_space CASCADE")
    pages = [1]  # SQLite raises this to the file's present size

    async def make_room():
        pages[0] = 1_000_000

    event.listen(engine, "checkout", lambda it, *_: it.cursor().execute(f"PRAGMA max_page_count = {pages[0]}"))
    return make_room


@pytest.mark.on_both_databases
async def test_a_full_disk_is_named_and_replies_are_stale_at_once(registry, stubs, caplog):
    stub = stubs.agent("tax")
    make_room = await leave_no_room(registry)

    refusal = await registry.http.post("/v1/agents", json={"url": stub.url, "card": stub.card | {"x": "x" * 99_000}})

    assert (refusal.status_code, await is_stale(registry)) == (503, True)
    assert "disk is full" in refusal.json()["detail"]
    assert "disk is full" in caplog.text
    await registry.settle()  # reads and small writes still succeed
    assert await is_stale(registry)

    await make_room()
    await registry.settle(after=11)
    assert not await is_stale(registry)


async def test_a_write_runs_once_although_a_listener_raises_after_its_commit(registry, stubs, caplog):
    agent = await registry.register(stubs.agent("tax").url)
    runs = []

    async def fail(commit):
        raise RuntimeError("a bug in a listener")

    registry.node.writer.listeners.insert(0, fail)
    record = registry.node.directory.entries[agent["id"]].record
    writes = [registry.node.writer.edit(record, "test", "count", lambda it: runs.append(1) or it) for _ in range(4)]
    for write in writes:
        await write

    assert len(runs) == 4
    assert "a bug in a listener" in caplog.text
    assert (await registry.http.patch(f"/v1/agents/{agent['id']}", json={"weight": 7})).json()["weight"] == 7


async def test_a_node_that_cannot_read_the_log_says_stale_and_a_restart_mends_it(start_registry, stubs, caplog):
    registry = await start_registry()
    agent = await registry.register(stubs.agent("tax").url)
    assert not await is_stale(registry)

    await execute(
        registry,
        "INSERT INTO changes SELECT revision + 1, 'ff', nonce, at, actor, action, kind, subject, before, '{\"id\": 1}'"
        " FROM changes ORDER BY revision DESC LIMIT 1",
        "UPDATE head SET revision = revision + 1, nonce = 'ff'",
    )

    await eventually(lambda: is_stale(registry))
    assert "cannot follow the change log" in caplog.text
    assert await registry.resolve("tax") == [agent["id"]]
    assert not await is_stale(await start_registry())


@pytest.mark.on_both_databases
async def test_a_token_made_on_one_node_is_revoked_at_once_on_another(start_registry):
    one, other = [await start_registry(crawler=False) for _ in range(2)]
    other.node.follower.wake = lambda: None  # so that no notification wins the race

    made = (await one.http.post("/v1/tokens", json={"name": "brief", "role": "reader"})).json()
    assert (await other.http.delete(f"/v1/tokens/{made['id']}")).status_code == 204

    await one.node.follower.sync()
    for node in (one, other):
        assert (
            await node.http.get("/v1/agents", headers={"Authorization": f"Bearer {made['token']}"})
        ).status_code == 401


async def test_while_another_process_holds_sqlites_lock_writes_name_it_and_replies_are_stale(registry, stubs, tmp_path):
    agent = await registry.register(stubs.agent("tax").url, lease_seconds=60)

    with closing(
        sqlite3.connect(tmp_path / "registry.db", timeout=30, isolation_level=None, check_same_thread=False)
    ) as frozen:
        await asyncio.to_thread(frozen.execute, "BEGIN IMMEDIATE")
        refusals = await asyncio.gather(
            registry.http.patch(f"/v1/agents/{agent['id']}", json={"weight": 2}),
            registry.http.put(f"/v1/leases/{agent['lease']['id']}"),
            registry.http.post("/v1/webhooks", json={"url": stubs.url}),
        )
        assert [(it.status_code, "write lock" in it.json()["detail"]) for it in refusals] == [(503, True)] * 3
        assert (await is_stale(registry), await registry.resolve("tax")) == (True, [agent["id"]])

    await registry.settle(after=11)
    assert (await is_stale(registry), await registry.resolve("tax")) == (False, [agent["id"]])


async def test_writes_that_try_again_at_once_succeed_when_sqlites_lock_is_free_again(registry):
    database = registry.node.database

    async def meets_the_lock():
        with suppress(RegistryUnavailable):
            async with database.write():
                error = sqlite3.OperationalError("database is locked")
                error.sqlite_errorname = "SQLITE_BUSY"
                raise error

    async def refusals():
        for count in range(10):
            with suppress(RegistryUnavailable):
                async with database.write():
                    return count
        return None

    assert await asyncio.gather(meets_the_lock(), refusals(), refusals()) == [None, 1, 1]
