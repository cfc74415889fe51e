import asyncio
import sqlite3
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import text

from registry.domain.records import RECORD_TYPES, AgentRecord, CheckState, LeaseRecord, Verdict
from registry.protocol.errors import ConfigurationError
from registry.settings import Settings
from registry.store import annex, tables
from registry.store.batcher import Batcher
from registry.store.database import Database
from registry.store.export_format import LINES
from registry.store.migrate import migrate
from tests.support.harness import eventually


@pytest.fixture
async def database(database_url):
    database = Database(Settings(database_url=database_url))
    await migrate(database)
    yield database
    await database.close()


@pytest.mark.on_both_databases
async def test_the_migrations_build_the_tables_that_the_code_declares(database):
    async with database.read() as connection:
        compare = lambda sync: compare_metadata(MigrationContext.configure(sync), tables.metadata)  # noqa: E731
        assert await connection.run_sync(compare) == []


def test_each_field_of_a_record_has_a_column():
    agent_fields = {*AgentRecord.__struct_fields__, *Verdict.__struct_fields__} - {"verdict"}
    assert {*tables.agents.c.keys(), *annex.DEFAULTS, "later_fields"} == agent_fields | {"annex", "status"}
    for record, table in {CheckState: tables.checks, LeaseRecord: tables.leases, **tables.RECORD_TABLES}.items():
        assert set(table.c.keys()) - {"encrypted", "last_used_at"} == set(record.__struct_fields__)
    assert set(RECORD_TYPES.values()) == {AgentRecord, *tables.RECORD_TABLES}


def test_each_column_of_an_exported_table_is_exported_or_left_out_on_purpose():
    left_out = {f"{table}.{it.name}" for line, table in LINES.items() for it in table.c if not hasattr(line, it.name)}

    of_tokens = {"tokens.kind", "tokens.parent_id", "tokens.revoked", "tokens.last_used_at"}
    of_nodes = {"leases.expires_at", "leases.holder", "tasks.node", "tasks.slot"}
    assert left_out == {"agents.status", *of_nodes, *of_tokens}


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
async def test_several_processes_may_migrate_an_empty_database_at_once(kind, request, tmp_path):
    url = request.getfixturevalue("postgres").create_database() if kind == "postgres" else f"sqlite:///{tmp_path}/r.db"
    databases = [Database(Settings(database_url=url)) for _ in range(4)]

    await asyncio.gather(*map(migrate, databases))

    async with databases[0].read() as connection:
        assert await connection.scalar(text("SELECT count(*) FROM head")) == 1
    await asyncio.gather(*(database.close() for database in databases))


@pytest.mark.on_both_databases
async def test_a_database_of_a_newer_release_is_refused(database):
    async with database.write() as (connection, _):
        await connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))

    with pytest.raises(ConfigurationError, match="newer than this release"):
        await migrate(database)


async def test_one_bad_item_does_not_fail_its_batch():
    async def invert(numbers):
        return [1 / number for number in numbers]

    results = await asyncio.gather(*map(Batcher(invert).submit, [1, 2, 0, 4]), return_exceptions=True)

    assert [type(results.pop(2)), *results] == [ZeroDivisionError, 1, 0.5, 0.25]


async def test_a_follower_reloads_when_the_database_is_restored_from_a_backup(start_registry, stubs, tmp_path):
    follower, writer = await start_registry(crawler=False), await start_registry(crawler=False)
    with closing(sqlite3.connect(tmp_path / "registry.db")) as live, closing(sqlite3.connect(":memory:")) as backup:
        live.backup(backup)
        await follower.register(f"{stubs.url}/lost", wait=0)
        backup.backup(live)
    # The same revision is now used again, for another change.
    kept = await writer.register(f"{stubs.url}/kept", wait=0)

    await eventually(lambda: list(follower.node.directory.entries) == [kept["id"]])
